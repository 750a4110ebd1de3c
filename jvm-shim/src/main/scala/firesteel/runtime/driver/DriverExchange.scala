package firesteel.runtime.driver

import scala.collection.mutable
import scala.concurrent.duration._

import firesteel.Logging.Log
import firesteel.jni.{Library, Scope}
import firesteel.runtime.conf.TaskSlots
import firesteel.runtime.executor.{AnswerAfterLoad, PartitionGroup, RoundTask, RoundWork}
import firesteel.runtime.rpc._

/**
 * Runs a round as one Spark job: the saved plan goes out, and the driver adds up the answers. Its
 * tasks need not run at the same time, nor reach each other.
 */
private[runtime] final class DriverExchange(rows: LoadedRows, plan: CurrentPlan) {
  private val library = Library.get
  private val coordinator = rows.coordinator

  /** Advances the plan by one round, or leaves it as it was. */
  def round(): Unit = Scope { scope =>
    rows.recorder.reached(plan.progress)
    plan.makeRoomToAdvance()
    val total = scope.own(library.newTotal())
    plan.saved(new Round(_, total).collect())
    val cancel = scope.own(library.newCancel())
    val pool = scope.own(library.newComputePool(coordinator.spark.driverCores, cancel))
    val handle = plan.handle
    try
      coordinator.cancellation.during {
        Log.trace("The driver advances the plan")
        library.advance(handle, total, pool)
      }
    finally library.cancel(cancel)
  }

  /** Gives an executor a task for each of its slots, but no more tasks than it has partitions. */
  private def workFor(partitions: Vector[LoadedPartition]): Seq[RoundWork] = {
    val all = TaskSlots.of(coordinator.context, partitions.head.executor.id)
    val used = all.copy(count = all.count.min(partitions.length))
    Vector.fill(used.count)(RoundWork(PartitionGroup.of(partitions), used))
  }

  private final class Round(savedPlan: SavedPlan, total: Long) {
    private val byExecutor = rows.byExecutor
    private val work = byExecutor.flatMap(workFor)
    private val unanswered = mutable.SortedSet(byExecutor.flatten.map(_.index): _*)
    private val threadsPerTask = work.head.slots.threads(tasks = 1)

    def collect(): Unit = {
      ask(work)
      val giveUp = coordinator.settings.timeout.fromNow
      while (unanswered.nonEmpty) {
        // Spark found no slot on these executors. Their rows move to where it finds one, if they can.
        if (rows.isRepeatable) {
          val answering = new AnswerAfterLoad(task(unanswered.size), threadsPerTask)
          rows.load(unanswered.toList, Some(answering)) { (job, partition, answer) =>
            add(job, answer, Set(partition.executor))
          }
        } else {
          val left = unanswered.toVector.map(rows.partition).groupBy(_.executor)
          if (giveUp.isOverdue()) {
            throw new InputChanged(s"no task slot came free on ${left.keys.mkString(", ")}")
          }
          ask(left.values.toVector.flatMap(workFor), DriverExchange.Pause)
        }
      }
      rows.recorder.ranOn("driver", "spark", byExecutor.length, work.length * threadsPerTask)
    }

    private def ask(asked: Vector[RoundWork], pause: FiniteDuration = Duration.Zero): Unit = {
      val round = task(asked.length, pause)
      val tasks = new PlacedRDD[RoundWork](coordinator.context, asked, _.group.executor, round)
      val needed = asked.map(_.group.executor).toSet
      coordinator.run(tasks.setName("Firesteel round"), asked.indices) { job =>
        for (_ <- asked) job.next(needed).foreach(add(job, _, needed))
      }
    }

    private def add(job: Job, report: Report, needed: Set[ExecutorRef]): Unit = report match {
      case Report.Answered(executor, partitions, answer, metrics) =>
        job.fetchOrFail(answer, executor)(library.addAnswer(total, _))
        rows.recorder.record(executor, metrics)
        unanswered --= partitions
      case failure: Report.Failed => job.fail(failure, needed)
      case _ =>
    }

    /** Answers that travel as task results count against `spark.driver.maxResultSize`. */
    private def task(count: Int, pause: FiniteDuration = Duration.Zero): RoundTask = {
      val allowed =
        (DriverExchange.MaxQueuedBytes :: coordinator.spark.maxResultBytes.toList).min / 4
      val maxInline = (allowed / count).min(RemoteBytes.MaxInlineBytes.toLong).toInt
      val attempt = coordinator.nextAttempt
      new RoundTask(coordinator.fit, attempt, savedPlan, maxInline, pause)
    }
  }
}

private object DriverExchange {

  /** This bounds the heap that answers take while they wait to be added. */
  private val MaxQueuedBytes = 256L << 20

  /**
   * A task on the wrong executor waits this long before the next try. The driver does not wait
   * itself, because Spark can cancel only a running job.
   */
  private val Pause = 200.millis
}
