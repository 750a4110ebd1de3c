package firesteel.ml.common

import java.util.concurrent.atomic.AtomicLong

import scala.concurrent.duration.{Deadline, Duration, FiniteDuration}
import scala.util.control.NonFatal

import org.apache.spark.SparkException

import firesteel.Logging.Log
import firesteel.ml.common.FallbackReason._
import firesteel.runtime.{StepLog, failure}
import firesteel.runtime.conf.{Settings, Step}

/** Decides between Firesteel and stock MLlib. Falling back always records its reason, once. */
private[firesteel] object Fallback {
  private val count = new AtomicLong

  /** Counts the calls of stock's that this process has run natively. */
  def takenOver: Long = count.get

  /** Serves a job that asked for Firesteel's class. Input that Firesteel refuses gets an error. */
  def nativeOrStock[M](step: Step, conf: Map[String, String])(native: Settings => M)(
      stock: FallbackReason => M
  ): M =
    attempt(step, conf, stockJudgesInput = false)(native).fold(stock, identity)

  /**
   * Serves a job that asked for stock's class, and so must not fail on Firesteel's limits. It
   * returns a reason where stock's own code has to run.
   */
  def inPlaceOfStock[M](step: Step, conf: Map[String, String])(
      native: Settings => M
  ): Either[FallbackReason, M] = {
    val result = attempt(step, conf, stockJudgesInput = true)(native)
    result.foreach(_ => count.incrementAndGet())
    result
  }

  /** Records that the user's own choice leaves a step to stock. That is no error, even in strict mode. */
  def byChoice(step: Step, reason: FallbackReason): Unit = {
    Log.info(describe(reason, step))
    record(step, Duration.Zero, reason)
  }

  private def attempt[M](step: Step, conf: Map[String, String], stockJudgesInput: Boolean)(
      native: Settings => M
  ): Either[FallbackReason, M] = Settings.disabledBy(step, conf) match {
    case Some(key) =>
      byChoice(step, Disabled(key))
      Left(Disabled(key))
    case None =>
      val start = Deadline.now
      val outcome =
        try orReason(step, Settings.from(conf), stockJudgesInput)(native)
        catch {
          case error: Throwable =>
            StepLog.failed(step, Deadline.now - start, error)
            throw error
        }
      val time = Deadline.now - start
      outcome.fold(record(step, time, _), _ => StepLog.native(step, Some(time)))
      outcome
  }

  private def orReason[M](step: Step, settings: Settings, stockJudgesInput: Boolean)(
      native: Settings => M
  ): Either[FallbackReason, M] =
    try Right(native(settings))
    catch {
      case users: failure.NoFallback => throw users.error
      case choice: failure.NoGain =>
        Log.info(describe(NoGain(choice.what), step))
        Left(NoGain(choice.what))
      case error @ (NonFatal(_) | _: LinkageError) =>
        // Java turns an interrupt during I/O into an error of another class.
        if (Thread.interrupted()) throw new InterruptedException().initCause(error)
        val reason = FallbackReason.of(error)
        throwUnlessAllowed(reason, settings, stockJudgesInput)
        val trace = if (reason.isInstanceOf[Unexpected]) error else null
        Log.warn(describe(reason, step), trace)
        Left(reason)
    }

  private def record(step: Step, time: FiniteDuration, reason: FallbackReason): Unit =
    StepLog.fallback(step, time, reason.kind, reason.message)

  private def throwUnlessAllowed(
      reason: Failure,
      settings: Settings,
      stockJudgesInput: Boolean
  ): Unit = reason match {
    case _: Unavailable if settings.strict =>
      throw new SparkException(
        "Firesteel cannot run, and spark.firesteel.strict forbids falling back to stock " +
          s"MLlib: ${reason.error.getMessage}",
        reason.error
      )
    case _ if settings.strict => throw reason.error
    case _: InputRefused if !stockJudgesInput => throw reason.error
    // If the user has named an exchange, the fit must use it or fail.
    case _: OutOfRetries if settings.exchange.nonEmpty => throw reason.error
    case _ =>
  }
}
