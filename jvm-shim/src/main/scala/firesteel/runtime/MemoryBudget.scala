package firesteel.runtime

import java.lang.management.ManagementFactory
import java.nio.file.{Files, Paths}

import com.sun.management.OperatingSystemMXBean
import org.apache.spark.SparkConf

/** How much native memory an executor may use when `spark.firesteel.memory` does not say. */
private[firesteel] object MemoryBudget {
  private val MiB = 1L << 20

  def automatic(conf: SparkConf): Long = {
    val master = conf.get("spark.master", "")
    if (master.startsWith("yarn") || master.startsWith("k8s")) inContainer(conf) else onHost(conf)
  }

  /** Half of what the container has beyond the heap: the JVM, Netty and Tungsten need the rest. */
  private def inContainer(conf: SparkConf): Long = {
    def mebibytes(key: String, default: String): Long = {
      val text = conf.get(key, default).trim
      if (text.forall(_.isDigit)) text.toLong else conf.getSizeAsMb(key, default)
    }
    val factor = conf.getDouble("spark.executor.memoryOverheadFactor", 0.1)
    val least = mebibytes("spark.executor.minMemoryOverhead", "384")
    val usual = (mebibytes("spark.executor.memory", "1024") * factor).toLong.max(least)
    val overhead = mebibytes("spark.executor.memoryOverhead", usual.toString) * MiB
    val offHeap =
      if (conf.getBoolean("spark.memory.offHeap.enabled", defaultValue = false))
        conf.getSizeAsBytes("spark.memory.offHeap.size", "0")
      else 0L
    (overhead + offHeap) / 2
  }

  /** Executors that share a host share its memory as they share its cores. */
  private def onHost(conf: SparkConf): Long = {
    val hostCores = Runtime.getRuntime.availableProcessors
    val cores = conf.getInt("spark.executor.cores", hostCores).min(hostCores)
    (freeAtFirstFit / 2 * cores / hostCores).max(64 * MiB)
  }

  /** Read once, since our own rows lower it. The heap may still grow to its maximum. */
  private lazy val freeAtFirstFit: Long = {
    val meminfo = new String(Files.readAllBytes(Paths.get("/proc/meminfo")), "US-ASCII")
    val available = """MemAvailable:\s*(\d+) kB""".r.findFirstMatchIn(meminfo)
    // Unlike /proc/meminfo, this respects a control group's limit.
    val total = ManagementFactory
      .getPlatformMXBean(classOf[OperatingSystemMXBean])
      .getTotalPhysicalMemorySize
    val heap = Runtime.getRuntime
    val beyondHeap = total - heap.maxMemory
    available.fold(beyondHeap) { found =>
      beyondHeap.min(found.group(1).toLong * 1024 - (heap.maxMemory - heap.totalMemory))
    }
  }
}
