package org.apache.spark

import org.apache.spark.rdd.RDD

/** Does to the shuffles below an RDD what the loss of an executor does. */
object LostShuffles {
  private def tracker = SparkEnv.get.mapOutputTracker.asInstanceOf[MapOutputTrackerMaster]

  /** Adds up what has been written to them, once for each path that leads there. */
  def bytesBelow(rdd: RDD[_]): Long = rdd.dependencies.map {
    case shuffle: ShuffleDependency[_, _, _] =>
      tracker.getStatistics(shuffle).bytesByPartitionId.sum + bytesBelow(shuffle.rdd)
    case other => bytesBelow(other.rdd)
  }.sum

  /** Forgets the output of every other map task, so that the next job computes those again. */
  def below(rdd: RDD[_]): Unit = rdd.dependencies.foreach { dependency =>
    dependency match {
      case shuffle: ShuffleDependency[_, _, _] =>
        for (map <- shuffle.rdd.partitions.indices by 2) {
          tracker.unregisterMapOutput(
            shuffle.shuffleId,
            map,
            SparkEnv.get.blockManager.shuffleServerId
          )
        }
      case _ =>
    }
    below(dependency.rdd)
  }
}
