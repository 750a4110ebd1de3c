package firesteel.runtime.driver

import org.apache.spark.SparkContext

/** Names jobs and SQL executions after the user's line of code, as Spark does for its own. */
private[runtime] object CallSite {
  private val Property = "callSite.short"
  private val Libraries =
    Seq("firesteel.", "org.apache.spark.", "py4j.", "scala.", "java.", "jdk.", "sun.")

  /** The Python package sets this property, since the JVM cannot see Python's frames. */
  private val PythonCaller = "firesteel.pythonCaller"

  /** Names the jobs that `body` starts, unless the user has set a call site. */
  def named[T](context: SparkContext, step: String)(body: => T): T =
    if (context.getLocalProperty(Property) != null) body
    else {
      val place = Option(context.getLocalProperty(PythonCaller)).orElse(jvmCaller)
      context.setLocalProperty(Property, place.fold(step)(it => s"$step at $it"))
      try body
      finally context.setLocalProperty(Property, null)
    }

  private def jvmCaller: Option[String] = new Throwable().getStackTrace
    .find(frame => !Libraries.exists(frame.getClassName.startsWith))
    .map(frame => s"${frame.getFileName}:${frame.getLineNumber}")
}
