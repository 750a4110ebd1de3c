package firesteel.runtime.executor

import scala.concurrent.duration._
import scala.util.control.NonFatal

import org.apache.spark.{TaskContext, TaskKilledException}

import firesteel.jni.{Library, Scope}
import firesteel.runtime.conf.TaskSlots
import firesteel.runtime.rpc._

/** Each of the `slots` gets a task with this same work. */
private[runtime] final case class RoundWork(group: PartitionGroup, slots: TaskSlots)

/**
 * Answers one round of the driver exchange for an executor's partitions. The first task to arrive
 * computes on the cores of the others, which only hold their slots. Running it twice does no harm.
 */
private[runtime] final class RoundTask(
    fit: FitRef,
    attemptNumber: Int,
    savedPlan: SavedPlan,
    maxInlineBytes: Int,
    pauseIfMisplaced: FiniteDuration
) extends (RoundWork => Report)
    with Serializable {

  override def apply(work: RoundWork): Report = {
    import work.{group, slots}
    onExecutorOf(group) { (state, attempt) =>
      var report: Report = Report.Exited
      attempt.join { isFirst =>
        def threads = {
          attempt.awaitTasks(slots.count, RoundTask.TaskWait)
          slots.threads(attempt.taskCount)
        }
        if (isFirst) report = answer(state, attempt, group, threads) else attempt.awaitFirstTask()
      }
      report
    }
  }

  /** Answers from a single task, which waits for no others. */
  def alone(group: PartitionGroup, threads: Int): Report =
    onExecutorOf(group)(answer(_, _, group, threads))

  private def onExecutorOf(group: PartitionGroup)(run: (ExecutorState, Attempt) => Report) = {
    val answered = for {
      state <- ExecutorState.of(fit)
      attempt <- state.attempt(attemptNumber)
      report <-
        if (state.here == group.executor) Some(run(state, attempt))
        else {
          // Spark would kill the original if a speculative copy returned first.
          val isCopy = TaskContext.get().attemptNumber() > 0
          attempt.awaitStop(if (isCopy) fit.settings.timeout else pauseIfMisplaced)
          None
        }
    } yield report
    answered.getOrElse(Report.Misplaced)
  }

  private def answer(
      state: ExecutorState,
      attempt: Attempt,
      group: PartitionGroup,
      threads: => Int
  ): Report =
    try
      state.answering.synchronized {
        val library = Library.get
        val (plan, worker) = state.planAndWorker(attempt, savedPlan, group.handles)
        state.beginRounds()
        val bytes = Scope.using(library.newComputePool(threads, attempt.cancel)) {
          library.answer(plan, worker, _)
        }
        val answer = RemoteBytes(bytes, attempt.scope, maxInlineBytes)
        Report.Answered(state.here, group.indices, answer, state.metrics(plan, worker))
      }
    catch {
      case killed: TaskKilledException => throw killed
      // Spark would end the executor for a LinkageError.
      case error @ (NonFatal(_) | _: LinkageError) => state.failure(error)
    }
}

private object RoundTask {

  /** Tasks that were launched together arrive within this time. */
  private val TaskWait = 20.millis
}

/** Answers a round for a partition in the same task that has just loaded it. */
private[runtime] final class AnswerAfterLoad(round: RoundTask, threads: Int)
    extends (Array[Byte] => Array[Byte])
    with Serializable {

  override def apply(encoded: Array[Byte]): Array[Byte] =
    Mailbox.get.decode[Report](encoded) match {
      case Report.Loaded(partition, _) =>
        val answer = round.alone(PartitionGroup.of(Seq(partition)), threads)
        Mailbox.get.encode(Report.Loaded(partition, Some(answer)))
      case _ => encoded
    }
}
