package firesteel.doctor

import java.io.File
import java.nio.charset.StandardCharsets.ISO_8859_1
import java.nio.file.{Files, Paths}

import scala.util.Try

import org.apache.spark.{SPARK_VERSION, SparkEnv}

import firesteel.SparkLine
import firesteel.doctor.Findings.{fact, problem, problemIf}
import firesteel.jni.{DoctorLibrary, NativeUnavailableException}
import firesteel.runtime.conf.{MemoryBudget, Settings}

/** Makes the checks that need only this JVM. */
private[doctor] object ProcessChecks {

  /** Checks versions and the CPU, and also returns whether the native library is usable. */
  def software(settings: Settings): (Findings, Boolean) = {
    val system = Seq("os.name", "os.version", "os.arch").map(sys.props).mkString(" ")
    val java = sys.props("java.version")
    val versions =
      fact(
        "versions",
        s"Firesteel ${SparkLine.version()}, Spark $SPARK_VERSION, Java $java, $system"
      )
    try {
      val available = DoctorLibrary.get.instructionSets()
      val lacking = settings.instructionSet.filterNot(available.split(", ").contains).map { name =>
        problem(s"this CPU lacks $name", "Set spark.firesteel.instructionSet to auto.")
      }
      (versions ++ fact("instruction sets", available) ++ lacking.getOrElse(Findings()), true)
    } catch {
      case unavailable: NativeUnavailableException =>
        val cure = "Use an undamaged jar on Linux, with java.io.tmpdir on a file system that has " +
          "room and is not mounted noexec."
        (versions ++ problem(unavailable.reason, cure), false)
    }
  }

  /** Checks cores, memory and limits for a fit that runs `threads` threads on this executor. */
  def resources(settings: Settings, threads: Int): Findings = {
    val cores = Runtime.getRuntime.availableProcessors
    val affinity = procValue("status", "Cpus_allowed_list:")
    val budget = settings.memory.getOrElse(MemoryBudget.automatic(SparkEnv.get.conf))
    val grows = settings.memory.isEmpty && MemoryBudget.grows(SparkEnv.get.conf)
    val more = if (grows) ", then Spark's storage memory" else ""
    val sharedMemory = new File("/dev/shm").getUsableSpace
    Findings.all(
      fact("cores", s"$threads from Spark, $cores usable, affinity $affinity"),
      problemIf(cores < threads)(
        s"Spark gives this executor $threads cores, but it may run on only $cores",
        "Stop the launcher from pinning it (taskset, numactl, srun --cpu-bind), raise the " +
          "container's CPU limit, or give it fewer cores in Spark."
      ),
      fact("native memory", s"${budget >> 20} MiB$more, and then Spark's local directories"),
      fact(
        "limits",
        s"open files ${procValue("limits", "Max open files")}, locked memory $lockedMemory, " +
          s"/dev/shm ${sharedMemory >> 20} MiB free"
      )
    )
  }

  /** Returns the soft limit on locked memory, in bytes or as `unlimited`. */
  def lockedMemory: String = procValue("limits", "Max locked memory")

  /** Returns the word that follows `label` in a file of /proc/self. */
  private def procValue(file: String, label: String): String = {
    val text = Try(new String(Files.readAllBytes(Paths.get("/proc/self", file)), ISO_8859_1))
    text.toOption.flatMap(s"$label\\s+(\\S+)".r.findFirstMatchIn).fold("unknown")(_.group(1))
  }
}
