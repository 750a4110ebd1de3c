package org.apache.spark

import scala.collection.mutable
import scala.reflect.ClassTag

import org.apache.spark.rdd.{RDD, ShuffledRDD}

/** This context avoids the fixed costs that are nearly all of the time of a tiny job. */
final class TinyJobsContext(conf: SparkConf) extends SparkContext(conf) {
  import TinyJobsContext.unscheduled

  /** Cleaning parses a class file for every lambda, and only the shell's closures need it. */
  override private[spark] def clean[F <: AnyRef](closure: F, checkSerializable: Boolean): F =
    closure

  override def runJob[T, U: ClassTag](
      rdd: RDD[T],
      task: (TaskContext, Iterator[T]) => U,
      partitions: Seq[Int],
      onResult: (Int, U) => Unit
  ): Unit =
    if (!unscheduled.get) super.runJob(rdd, task, partitions, onResult)
    else {
      for ((partition, at) <- partitions.zipWithIndex) {
        onResult(at, task(TaskContext.empty(), compute(rdd, partition)))
      }
    }

  private def compute[T](rdd: RDD[T], partition: Int): Iterator[T] = rdd match {
    case _: ShuffledRDD[_, _, _] =>
      val shuffle = rdd.dependencies.head.asInstanceOf[ShuffleDependency[Any, Any, Any]]
      val aggregator = shuffle.aggregator.get
      val merged = mutable.Map.empty[Any, Any]
      for (source <- shuffle.rdd.partitions.indices) {
        val combined = mutable.Map.empty[Any, Any]
        for (pair <- compute(shuffle.rdd.asInstanceOf[RDD[Product2[Any, Any]]], source)) {
          combined(pair._1) = combined
            .get(pair._1)
            .fold(aggregator.createCombiner(pair._2))(aggregator.mergeValue(_, pair._2))
        }
        for ((key, part) <- combined if shuffle.partitioner.getPartition(key) == partition) {
          merged(key) = merged.get(key).fold(part)(aggregator.mergeCombiners(_, part))
        }
      }
      merged.iterator.asInstanceOf[Iterator[T]]
    case _ => rdd.iterator(rdd.partitions(partition), TaskContext.empty())
  }
}

object TinyJobsContext {
  private val unscheduled = ThreadLocal.withInitial[Boolean](() => false)

  /**
   * Runs the tasks of `body`'s jobs on this thread, in the order of their partitions. Only the last
   * step of a job may shuffle. It is for stock MLlib: Firesteel's jobs always meet the scheduler.
   */
  def onThisThread[T](body: => T): T = {
    unscheduled.set(true)
    try body
    finally unscheduled.set(false)
  }
}
