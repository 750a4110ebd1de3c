package org.apache.spark.firesteelbridge

import scala.reflect.ClassTag

import org.apache.spark.{Partition, TaskContext}
import org.apache.spark.rdd.{DeterministicLevel, RDD}

/**
 * Tells Spark that a task may give other `rows` when it is repeated. Spark then computes all that
 * followed again, or fails the job, rather than mix the two. Not for users.
 *
 * @param isByPosition tells whether they differ only if its input comes in another order
 */
final class UnrepeatableRDD[T: ClassTag](rows: RDD[T], isByPosition: Boolean) extends RDD[T](rows) {
  override protected def getPartitions: Array[Partition] = firstParent[T].partitions

  override def compute(part: Partition, task: TaskContext): Iterator[T] =
    firstParent[T].iterator(part, task)

  override protected def getOutputDeterministicLevel: DeterministicLevel.Value =
    super.getOutputDeterministicLevel match {
      case DeterministicLevel.DETERMINATE if isByPosition => DeterministicLevel.DETERMINATE
      case _ => DeterministicLevel.INDETERMINATE
    }
}

object UnrepeatableRDD {

  /** Tells whether Spark expects other rows when it computes `rdd` again. */
  def mayChange(rdd: RDD[_]): Boolean =
    rdd.outputDeterministicLevel == DeterministicLevel.INDETERMINATE
}
