package firesteel.sql.batch

import scala.util.control.NonFatal

import org.apache.spark.{SparkException, TaskKilledException}

import firesteel.Logging.Log
import firesteel.runtime.conf.Settings

/** Makes one task's calls of the library for the operator `name`, until the first of them fails. */
private[sql] final class NativeAttempts(name: String, settings: Settings) {
  var hasFailed: Boolean = false

  /** Returns nothing if the caller must do the work in the JVM. */
  def apply[T](body: => T): Option[T] =
    if (hasFailed) None
    else
      try Some(body)
      catch {
        case killed: TaskKilledException => throw killed
        case error @ (NonFatal(_) | _: LinkageError) =>
          val problem = s"Firesteel cannot run $name natively: ${error.getMessage}"
          if (settings.strict) {
            throw new SparkException(
              s"$problem. spark.firesteel.strict forbids falling back",
              error
            )
          }
          if (!NativeAttempts.hasWarned) Log.warn(s"$problem. This executor runs it in the JVM")
          NativeAttempts.hasWarned = true
          hasFailed = true
          None
      }
}

private object NativeAttempts {
  @volatile private var hasWarned = false
}
