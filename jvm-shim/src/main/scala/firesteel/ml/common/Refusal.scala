package firesteel.ml.common

import firesteel.jni.NativeException
import firesteel.runtime.DistributedRows
import firesteel.runtime.failure.InputRefused

/** Turns the library's errors into refusals: before training, it objects only to the input. */
private[ml] object Refusal {
  def of[T](call: => T): T = refusing("", call)

  /** Does the same, and adds the name of the features column to the message. */
  def ofInput[T](rows: DistributedRows)(call: => T): T =
    refusing(s" (column ${rows.featuresCol})", call)

  private def refusing[T](context: String, call: => T): T =
    try call
    catch {
      case error: NativeException =>
        throw new InputRefused(new IllegalArgumentException(error.getMessage + context, error))
    }
}
