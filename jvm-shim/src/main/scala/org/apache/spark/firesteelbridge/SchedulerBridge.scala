package org.apache.spark.firesteelbridge

import org.apache.spark.SparkContext
import org.apache.spark.scheduler._

/** Reads the task scheduler's state, which listeners hear of only late. It is not public API. */
object SchedulerBridge {

  /**
   * Describes a stage whose tasks wait for a slot.
   *
   * @param isAhead whether the fair scheduler would offer it a free slot before the caller's jobs
   * @param isStarved whether it runs no task, and does not merely queue behind a running stage of
   *   another pool than the caller's
   */
  final case class WaitingStage(id: Int, job: Int, isAhead: Boolean, isStarved: Boolean)

  def isFair(context: SparkContext): Boolean = context.getSchedulingMode == SchedulingMode.FAIR

  /** Lists the fair scheduler's waiting stages, `ownJobs` included. Those must share one pool. */
  def waitingStages(context: SparkContext, ownJobs: Set[Int]): List[WaitingStage] =
    context.taskScheduler.synchronized {
      val stages = stagesIn(context.taskScheduler.rootPool)
      val own = stages.filter(stage => ownJobs(jobOf(stage)))
      val waiting = stages.filter(hasWaitingTasks)
      waiting.map { stage =>
        val isInOwnPool = own.exists(_.parent eq stage.parent)
        val queue = if (isInOwnPool) List(stage) else waiting.filter(_.parent eq stage.parent)
        val isAhead = !ownJobs(jobOf(stage)) && own.exists(comesBefore(stage, _))
        WaitingStage(stage.stageId, jobOf(stage), isAhead, queue.forall(_.runningTasks == 0))
      }
    }

  /** Counts the running tasks of all jobs on each executor. */
  def runningTasks(context: SparkContext): Map[String, Int] = context.taskScheduler match {
    case scheduler: TaskSchedulerImpl => scheduler.runningTasksByExecutors
    case _ => Map.empty
  }

  /** Returns the executors that are running a task of this job. */
  def executorsOfJob(context: SparkContext, job: Int): Set[String] =
    context.taskScheduler.synchronized {
      val stages = stagesIn(context.taskScheduler.rootPool).filter(jobOf(_) == job)
      stages.flatMap(_.taskAttempts).flatten.filter(_.running).map(_.executorId).toSet
    }

  /** Tells whether Spark is only waiting for this executor's tasks to finish before removing it. */
  def isDecommissioned(context: SparkContext, executor: String): Boolean =
    context.taskScheduler.getExecutorDecommissionState(executor).nonEmpty

  private def stagesIn(entry: Schedulable): List[TaskSetManager] = entry match {
    case stage: TaskSetManager => List(stage)
    case pool => pool.schedulableQueue.toArray(new Array[Schedulable](0)).toList.flatMap(stagesIn)
  }

  private def jobOf(stage: TaskSetManager): Int = stage.priority

  private def hasWaitingTasks(stage: TaskSetManager): Boolean =
    stage.isSchedulable &&
      (0 until stage.numTasks).exists(i => !stage.successful(i) && stage.copiesRunning(i) == 0)

  private def comesBefore(one: TaskSetManager, other: TaskSetManager): Boolean = {
    val fair = new FairSchedulingAlgorithm
    if (one.parent ne other.parent) fair.comparator(one.parent, other.parent)
    else one.parent.schedulingMode == SchedulingMode.FAIR && fair.comparator(one, other)
  }
}
