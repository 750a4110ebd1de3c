package firesteel.runtime

import java.util.concurrent.TimeUnit.NANOSECONDS

import scala.concurrent.duration.{Duration, FiniteDuration}

import org.apache.spark.firesteelbridge.MonitoringBridge

import firesteel.StepEvent
import firesteel.runtime.conf.Step

/** Tells Spark's event log and metrics system who ran each step. */
private[firesteel] object StepLog {
  private val Source = "firesteel"

  /** `time` is empty for a step that only plans a query, whose time is the query's. */
  def native(step: Step, time: Option[FiniteDuration], message: String = ""): Unit = {
    for (metrics <- MonitoringBridge.metrics(Source); time <- time) {
      metrics.timer(s"${step.key}.time").update(time.toNanos, NANOSECONDS)
    }
    record(
      StepEvent(step.key, "native", time.getOrElse(Duration.Zero).toMillis, "", message),
      "native"
    )
  }

  def fallback(step: Step, time: FiniteDuration, kind: String, message: String): Unit =
    record(StepEvent(step.key, "fallback", time.toMillis, kind, message), s"fallback.$kind")

  /** Leaves out the error's message, which may quote the user's data. The job's own events have it. */
  def failed(step: Step, time: FiniteDuration, error: Throwable): Unit =
    record(StepEvent(step.key, "failed", time.toMillis, error.getClass.getName, ""), "failed")

  private def record(event: StepEvent, counter: String): Unit = {
    MonitoringBridge.metrics(Source).foreach(_.counter(s"${event.step}.$counter").inc())
    MonitoringBridge.post(event)
  }
}
