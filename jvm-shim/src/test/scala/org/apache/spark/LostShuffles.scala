package org.apache.spark

import org.apache.spark.rdd.{DeterministicLevel, RDD}

/** Does to the shuffles below an RDD what the loss of an executor does. */
object LostShuffles {
  def isIndeterminate(rdd: RDD[_]): Boolean =
    rdd.outputDeterministicLevel == DeterministicLevel.INDETERMINATE

  /** Forgets the output of every other map task, so that the next job computes those again. */
  def below(rdd: RDD[_]): Unit = rdd.dependencies.foreach { dependency =>
    dependency match {
      case shuffle: ShuffleDependency[_, _, _] =>
        val tracker = SparkEnv.get.mapOutputTracker.asInstanceOf[MapOutputTrackerMaster]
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
