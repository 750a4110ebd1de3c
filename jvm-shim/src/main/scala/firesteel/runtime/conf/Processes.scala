package firesteel.runtime.conf

import java.io.File
import java.nio.charset.StandardCharsets.ISO_8859_1
import java.nio.file.Files

import scala.util.Try

import org.apache.spark.network.util.JavaUtils

/** Reads what Linux says about the processes on this host. Any of them may end meanwhile. */
private[runtime] final class Processes(root: File = new File("/proc")) {
  def totalBytes: Long = size("meminfo", "MemTotal").getOrElse(0L)
  def availableBytes: Long = size("meminfo", "MemAvailable").getOrElse(totalBytes)

  def residentBytes(process: String): Long = size(s"$process/status", "VmRSS").getOrElse(0L)

  /** Returns all processes below `process`, such as Python's workers. */
  def descendants(process: String): Seq[String] = {
    val lists = names(s"$process/task").map(thread => read(s"$process/task/$thread/children"))
    val children = lists.flatMap(_.split(' ')).filter(_.nonEmpty)
    children ++ children.flatMap(descendants)
  }

  /** Reads this executor's cores from its command line, since no setting need show them. */
  def ownCores: Option[Int] = Try(option(commandLine("self"), "--cores").get.toInt).toOption

  /** Finds the other JVMs that run a class of Spark's. */
  def otherSparkProcesses: Seq[SparkProcess] = {
    val self = new File(root, "self").getCanonicalFile.getName
    val application = option(commandLine("self"), "--app-id")
    for {
      process <- names("") if process.forall(_.isDigit) && process != self
      words = commandLine(process)
      if words.exists(_.startsWith("org.apache.spark."))
      limit <- words.reverse.find(_.startsWith("-Xmx"))
      heap <- Try(JavaUtils.byteStringAsBytes(limit.stripPrefix("-Xmx"))).toOption
    } yield SparkProcess(process, heap, option(words, "--app-id").exists(application.contains))
  }

  /** Finds the control group that counts a process's memory. Version 1 wins on a host that has both. */
  def memoryGroup(process: String): Option[ControlGroup] = {
    val lines = read(s"$process/cgroup").split('\n').toList.map(_.split(":", 3).toList)
    def of(controller: String): Option[ControlGroup] = lines.collectFirst {
      case List(_, controllers, path) if controllers.split(',').contains(controller) =>
        ControlGroup(isUnified = controller.isEmpty, path.split('/').toList.filter(_.nonEmpty))
    }
    of("memory").orElse(of(""))
  }

  private def commandLine(process: String): List[String] =
    read(s"$process/cmdline").split('\u0000').toList

  private def option(words: List[String], name: String): Option[String] =
    words.dropWhile(_ != name).lift(1)

  private def size(file: String, field: String): Option[Long] =
    s"""$field:\\s*(\\d+) kB""".r.findFirstMatchIn(read(file)).map(_.group(1).toLong << 10)

  private def names(directory: String): Seq[String] =
    Option(new File(root, directory).list()).toList.flatMap(_.toList)

  private def read(file: String): String = Processes.read(new File(root, file))
}

private object Processes {

  /** The text is empty if the file does not exist. */
  def read(file: File): String =
    Try(new String(Files.readAllBytes(file.toPath), ISO_8859_1)).getOrElse("")
}

/** Describes a JVM, whose `name` is that under /proc. A fellow executor is one of this application. */
private[conf] final case class SparkProcess(name: String, heap: Long, isFellowExecutor: Boolean)

/** `isUnified` tells version 2 of control groups from version 1. */
private[conf] final case class ControlGroup(isUnified: Boolean, path: List[String]) {
  def contains(other: ControlGroup): Boolean = other.path.startsWith(path)

  /** A container may see only its own group, as the root, whatever its path says. */
  def withAncestors: List[ControlGroup] = path.inits.map(ControlGroup(isUnified, _)).toList
}
