package firesteel

import org.apache.spark.scheduler.SparkListenerEvent

/**
 * Records whether Firesteel or MLlib ran one step of a job. Spark's event log has it as JSON, under
 * this class's name and with these fields, so neither may be renamed.
 *
 * @param step the name in the step's switch, such as `kmeans`
 * @param outcome `native`, `fallback` or `failed`
 * @param durationMs the time in Firesteel, which is zero for a step that only plans a query
 * @param reason the kind of fall-back or the class of the error; empty if the step ran natively
 */
private[firesteel] final case class StepEvent(
    step: String,
    outcome: String,
    durationMs: Long,
    reason: String,
    message: String
) extends SparkListenerEvent
