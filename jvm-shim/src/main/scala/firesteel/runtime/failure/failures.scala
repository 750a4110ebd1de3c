package firesteel.runtime.failure

/** An executor was lost, a link broke or the like, and the fit can resume from a checkpoint. */
private[firesteel] class RecoverableFailure(what: String, cause: Throwable = null)
    extends Exception(what, cause) {

  /** Tells whether the job's tasks are all sound, and so will return when they are told to. */
  def sparesTasks: Boolean = false
}

/** The cluster decommissioned or preempted an executor. As in Spark, that uses up no retry. */
private[firesteel] final class ExecutorTakenAway(what: String) extends RecoverableFailure(what)

/** The fit has needed more retries than `spark.firesteel.maxRetries` allows. */
private[firesteel] final class OutOfRetries(first: Throwable) extends Exception(null, first)

/**
 * Carries an `error` that is meant for the user, whatever its class: a cancellation, or a failure of
 * the user's own query, params or listener. Letting stock MLlib try again would be wrong.
 */
private[firesteel] final class NoFallback(val error: Throwable) extends RuntimeException(error)

private[firesteel] object NoFallback {

  /** Runs the user's code or a check of the user's arguments, and marks any error as the user's. */
  def marking[T](body: => T): T =
    try body
    catch { case error: Throwable => throw new NoFallback(error) }
}

/** Carries the `error` for a bad row, or for input that is past one of Firesteel's limits. */
private[firesteel] final class InputRefused(val error: Throwable) extends RuntimeException(error)

/** Stock MLlib can do `what`, and Firesteel has no native way to. */
private[firesteel] final class Unsupported(what: String)
    extends UnsupportedOperationException(s"Firesteel does not support $what")

/** Stock is as fast on `what`, and takes the step without a warning. */
private[firesteel] final class NoGain(val what: String) extends Exception(what)
