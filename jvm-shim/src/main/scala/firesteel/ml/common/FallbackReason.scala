package firesteel.ml.common

import firesteel.jni.{NativeException, NativeUnavailableException}
import firesteel.runtime.conf.Step
import firesteel.runtime.failure

/** Says why stock MLlib does a step in Firesteel's place. */
private[firesteel] sealed trait FallbackReason extends Product {

  /** The event log and the metrics use this name, so administrators' tools rely on it. */
  def kind: String = productPrefix

  def message: String
}

private[firesteel] object FallbackReason {

  /** The setting `key` is false. */
  final case class Disabled(key: String) extends FallbackReason {
    override def message: String = s"$key is false"
  }

  /** Stock is as fast on such input, so nothing has gone wrong. */
  final case class NoGain(what: String) extends FallbackReason {
    override def message: String = s"Firesteel gains nothing on $what"
  }

  /** In strict mode the user gets `error`, and nothing falls back. */
  sealed trait Failure extends FallbackReason {
    def error: Throwable
    override def message: String = error.getMessage
  }

  /** This platform, or one of the executors, has no usable native library. */
  final case class Unavailable(error: Throwable) extends Failure

  /** Only stock has code for this option or input. */
  final case class Unsupported(error: Throwable) extends Failure

  /** The input has a bad row, or is past one of Firesteel's limits. */
  final case class InputRefused(error: Throwable) extends Failure

  /** The library ran out of memory or disk, cannot use a setting, or panicked. */
  final case class NativeFailure(error: Throwable) extends Failure

  final case class OutOfRetries(error: Throwable) extends Failure

  /** Firesteel has a bug, or this Spark differs from those that it knows. */
  final case class Unexpected(error: Throwable) extends Failure {
    override def message: String = error.toString
  }

  def of(error: Throwable): Failure = error match {
    case _: NativeUnavailableException => Unavailable(error)
    case _: failure.Unsupported => Unsupported(error)
    case refusal: failure.InputRefused => InputRefused(refusal.error)
    case _ =>
      val causes = Iterator.iterate(error)(_.getCause).takeWhile(_ != null)
      val known = causes.collectFirst[Failure] {
        case _: failure.OutOfRetries => OutOfRetries(error)
        case _: NativeException => NativeFailure(error)
      }
      known.getOrElse(Unexpected(error))
  }

  /** Returns the line for the log. */
  def describe(reason: FallbackReason, step: Step): String = {
    val takes = s"stock MLlib takes this ${step.noun}"
    reason match {
      case _: Disabled | _: NoGain => s"${reason.message}, so $takes"
      case _: Unavailable => s"Firesteel cannot run, so $takes: ${reason.message}"
      case _: OutOfRetries | _: Unexpected => s"Firesteel failed, so $takes: ${reason.message}"
      case _: Failure =>
        s"Firesteel refuses this ${step.noun}, so stock MLlib takes it: ${reason.message}"
    }
  }
}
