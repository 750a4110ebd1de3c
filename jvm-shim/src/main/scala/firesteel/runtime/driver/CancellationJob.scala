package firesteel.runtime.driver

import scala.concurrent.duration._
import scala.util.Try

import org.apache.spark.{Partition, SparkContext, TaskContext}
import org.apache.spark.rdd.RDD

import firesteel.runtime.executor.Attempt
import firesteel.runtime.rpc.Mailbox

/** Lets the tasks of one job reach the driver's `CancellationWatch`. */
private[driver] final case class WatchRef(
    driver: String,
    route: String,
    job: Int,
    timeout: FiniteDuration
) {

  /** Returns true if the watch says yes, and false if it says no or has closed. */
  def ask(question: WatchRef.Question): Boolean = {
    val mailbox = Mailbox.get
    mailbox.askAndWait[Unit](mailbox.onDriver(driver), route, question, timeout).nonEmpty
  }
}

private[driver] object WatchRef {
  sealed trait Question
  final case class IsNeeded(job: Int) extends Question
  final case class MayReturn(job: Int, partition: Int) extends Question
}

/** This job has one task that only waits, so that Spark has something to cancel. */
private[driver] final class CancellationJob(context: SparkContext, watch: WatchRef)
    extends RDD[Boolean](context, Nil) {

  override protected def getPartitions: Array[Partition] = Array(CancellationJob.OnlyPartition)

  override def compute(partition: Partition, task: TaskContext): Iterator[Boolean] = {
    val start = Deadline.now
    while (watch.ask(WatchRef.IsNeeded(watch.job))) {
      Attempt.stopIfKilled()
      // The next job waits for this slot, and most gaps are a few milliseconds long.
      Thread.sleep(((Deadline.now - start) / 20).toMillis + 1)
    }
    Iterator.single(true)
  }
}

private object CancellationJob {
  private case object OnlyPartition extends Partition {
    override def index: Int = 0
  }
}

/** Ends each task of a fit's job, so that a [[CancellationJob]] can start before that job ends. */
private[driver] final class AskBeforeReturning(watch: WatchRef)
    extends (Array[Byte] => Array[Byte])
    with Serializable {

  override def apply(result: Array[Byte]): Array[Byte] = {
    // No answer only leaves a gap in which a cancellation is missed, and must not fail the job.
    Try(watch.ask(WatchRef.MayReturn(watch.job, TaskContext.getPartitionId())))
    result
  }
}
