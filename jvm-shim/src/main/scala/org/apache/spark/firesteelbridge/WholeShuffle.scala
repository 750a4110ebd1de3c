package org.apache.spark.firesteelbridge

import scala.reflect.ClassTag

import org.apache.spark._
import org.apache.spark.rdd.RDD

/** Keeps a shuffle from holding parts of two runs of an input that may change. Not for users. */
object WholeShuffle {

  /** Returns `shuffle(rows)`. If some of its files are lost, all of them are computed again. */
  def apply[T: ClassTag, R](rows: RDD[T])(shuffle: RDD[T] => RDD[R]): RDD[R] =
    if (!UnrepeatableRDD.mayChange(rows)) shuffle(rows)
    else {
      val mapSide = new MapSide(rows)
      val shuffled = shuffle(mapSide)
      mapSide.shuffleId =
        shuffled.dependencies.head.asInstanceOf[ShuffleDependency[_, _, _]].shuffleId
      shuffled
    }

  private final class MapSide[T: ClassTag](rows: RDD[T]) extends RDD[T](rows) {
    var shuffleId: Int = -1

    override protected def getPartitions: Array[Partition] = firstParent[T].partitions

    override def compute(part: Partition, task: TaskContext): Iterator[T] =
      firstParent[T].iterator(part, task)

    /**
     * The scheduler asks this as it starts the stage. Newer Sparks, such as 4.3, drop the files that
     * remain only when they retry a stage, and keep them if the others were lost between two jobs. With
     * these gone too, the first attempt leaves the stage incomplete, and its retry computes all of it.
     */
    override protected def getPreferredLocations(part: Partition): Seq[String] = {
      val tracker = SparkEnv.get.mapOutputTracker.asInstanceOf[MapOutputTrackerMaster]
      if (tracker.getNumAvailableOutputs(shuffleId) > 0)
        tracker.unregisterAllMapAndMergeOutput(shuffleId)
      Nil
    }
  }
}
