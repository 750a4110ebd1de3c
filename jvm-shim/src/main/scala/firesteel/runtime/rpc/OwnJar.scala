package firesteel.runtime.rpc

import java.nio.file.{Path, Paths}

import org.apache.spark.{SparkConf, SparkContext}
import org.apache.spark.firesteelbridge.CoreBridge

import firesteel.SparkLine
import firesteel.jni.NativeUnavailableException

/**
 * Sends this jar to the executors where only the driver has it: as an agent, or from the wheel.
 * `spark.jars` cannot be relied on for that, since a job's own `--jars` replaces it.
 */
private[firesteel] object OwnJar {

  /** This is empty if these classes were merged into an application's jar, which Spark ships itself. */
  private val path: Option[Path] = Option(getClass.getProtectionDomain.getCodeSource)
    .filter(_ => Option(getClass.getPackage).exists(_.getImplementationTitle == "Firesteel"))
    .map(_.getLocation)
    .filter(_.getProtocol == "file")
    .map(location => Paths.get(location.toURI))

  private val OtherClasses = """(InvalidClass|ClassNotFound)Exception: firesteel\.[\w.$]+""".r

  /** On YARN, `--jars` goes to `spark.yarn.dist.jars` and not to `spark.jars`. */
  private val ExecutorClassPathKeys =
    Seq("spark.jars", "spark.executor.extraClassPath", "spark.yarn.dist.jars", "spark.yarn.jars")

  val version: String = SparkLine.version()

  /** Ships the jar for the jobs that the calling thread submits, or throws if they cannot get it. */
  def ship(context: SparkContext): Unit =
    shipUnlessIsolated(context, CoreBridge.isSessionIsolated).foreach { problem =>
      throw new NativeUnavailableException(problem)
    }

  /** Returns the problem if the executors' tasks cannot get the jar. */
  def shipUnlessIsolated(context: SparkContext, isIsolated: Boolean): Option[String] =
    synchronized {
      path.filter(jar => !context.isLocal && !isNamedForExecutors(context.getConf, jar)).flatMap {
        jar =>
          if (!isIsolated) {
            if (!context.listJars().exists(_.endsWith(s"/${jar.getFileName}")))
              context.addJar(jar.toUri.toString)
            None
          } else if (isAmongSparksJars(jar)) None
          else {
            // A session's own copy would bring its own library and budget, and could mix with another.
            Some(
              "this session is isolated, as under Spark Connect, so executors see only the jars that " +
                s"Spark was started with. Add $jar to spark.jars"
            )
          }
      }
    }

  /** Explains a job's failure, if it shows that the executors' classes are not the driver's. */
  def explain(failure: Throwable): Option[NativeUnavailableException] =
    OtherClasses.findFirstIn(String.valueOf(failure.getMessage)).map { symptom =>
      new NativeUnavailableException(
        s"an executor lacks the driver's Firesteel $version, or has another ($symptom). Keep one jar",
        failure
      )
    }

  def isNamedForExecutors(conf: SparkConf, jar: Path): Boolean =
    ExecutorClassPathKeys.flatMap(conf.getOption(_)).exists(_.contains(jar.getFileName.toString))

  private def isAmongSparksJars(jar: Path): Boolean =
    SparkContext.jarOfClass(classOf[SparkContext]).exists(Paths.get(_).getParent == jar.getParent)
}
