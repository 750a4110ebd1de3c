package firesteel.runtime

import java.io.File
import java.nio.charset.StandardCharsets.UTF_8
import java.nio.file.{Files, Path}
import java.util.{Collections, UUID, Map => JavaMap}

import scala.concurrent.duration._
import scala.util.Try

import org.apache.logging.log4j.{Level, Marker}
import org.apache.logging.log4j.core.{Filter, Logger, LoggerContext}
import org.apache.logging.log4j.core.filter.AbstractFilter
import org.apache.spark.{SparkConf, SparkContext, SparkEnv, TaskContext}
import org.apache.spark.api.plugin.{DriverPlugin, ExecutorPlugin, PluginContext, SparkPlugin}

/**
 * Serves `Gate` in tests/harness/problems.py from inside the JVM. As a plugin, it holds up any
 * thread that writes a line of Firesteel's log for which a test has made a gate, whatever the log's
 * level.
 */
class Gates extends SparkPlugin {
  override def driverPlugin(): DriverPlugin = new DriverPlugin {
    override def init(context: SparkContext, plugin: PluginContext): JavaMap[String, String] = {
      Gates.install(plugin.conf)
      Collections.emptyMap[String, String]
    }
  }

  override def executorPlugin(): ExecutorPlugin = new ExecutorPlugin {
    override def init(plugin: PluginContext, extra: JavaMap[String, String]): Unit =
      Gates.install(plugin.conf)
  }
}

object Gates {
  def waitAt(gate: Path): String = {
    val (executor, task) = (SparkEnv.get.executorId, Option(TaskContext.get()))
    val arrival = s"arrived-$executor-${task.fold(0)(_.partitionId())}-${UUID.randomUUID}"
    Files.createFile(gate.resolve(arrival))
    val deadline = 5.minutes.fromNow
    def isOpen = Seq("open", s"open-$executor").exists(name => Files.exists(gate.resolve(name)))
    while (!isOpen && !task.exists(_.isInterrupted()) && deadline.hasTimeLeft()) Thread.sleep(10)
    arrival
  }

  private def install(conf: SparkConf): Unit =
    LoggerContext
      .getContext(false)
      .addFilter(new LineFilter(new File(conf.get("spark.test.gates"))))

  /** Each file in `gates/lines` has a pattern, for the gate in `gates` of the same name. */
  private final class LineFilter(gates: File) extends AbstractFilter {
    override def filter(
        logger: Logger,
        level: Level,
        marker: Marker,
        line: String,
        arguments: AnyRef*
    ): Filter.Result = {
      if (logger.getName == "firesteel" && line != null) {
        for {
          file <- new File(gates, "lines").listFiles()
          // The test deletes the file when it opens the gate.
          pattern <- Try(new String(Files.readAllBytes(file.toPath), UTF_8))
          if pattern.r.findFirstIn(line).nonEmpty
        } waitAt(new File(gates, file.getName).toPath)
      }
      Filter.Result.NEUTRAL
    }
  }
}
