package firesteel.ml.common

import scala.concurrent.duration._

import org.apache.spark.SparkContext
import org.apache.spark.firesteelbridge.CoreBridge

/**
 * Shows the progress of the calling thread's fit in the Spark UI, if the settings ask for that.
 *
 * Spark fixes a job's description when the job starts, and all rounds may run in one job. So progress
 * is posted as jobs without tasks, which need no slot and also reach the history server.
 */
private[ml] final class JobDescriptions private (context: Option[SparkContext], title: String) {
  private val start = Deadline.now
  private var nextNote = start

  /** Describes the jobs that start from now on. */
  def describe(text: String): Unit = context.foreach(_.setJobDescription(s"$title: $text"))

  /** Between milestones, notes thin out, so that a long fit does not crowd out other jobs. */
  def note(text: => String, isMilestone: Boolean): Unit =
    for (context <- context if isMilestone || nextNote.isOverdue()) {
      nextNote = ((Deadline.now - start) / 20).max(1.second).fromNow
      JobDescriptions.restoring(context) { _ =>
        describe(text)
        CoreBridge.jobSubmitter(context).submit(context.emptyRDD[Int], Nil)(_ => ())
      }
    }
}

private[ml] object JobDescriptions {

  /** The user's own description stays in front of ours, and comes back after `body`. */
  def using[T](input: FitInput, algorithm: String)(body: JobDescriptions => T): T =
    restoring(input.context) { users =>
      val title = (users.toList :+ s"Firesteel $algorithm").mkString(" - ")
      val jobs =
        new JobDescriptions(Some(input.context).filter(_ => input.settings.describeJobs), title)
      jobs.describe("loading rows")
      body(jobs)
    }

  private def restoring[T](context: SparkContext)(body: Option[String] => T): T = {
    val before = context.getLocalProperty("spark.job.description")
    try body(Option(before))
    finally context.setJobDescription(before)
  }
}
