package firesteel.runtime.conf

import java.lang.management.{ManagementFactory, MemoryType}

import scala.util.Try

import com.sun.management.HotSpotDiagnosticMXBean

/** What this JVM's garbage collector does with the heap. */
private[runtime] object Collector {

  private val version = sys.props("java.specification.version")
  private val isKnown = Set("1.8", "11", "17", "21")(version)

  /** Java 21's G1 moves large arrays where an older one would throw an `OutOfMemoryError`. */
  val movesAsLastResort: Boolean = version == "21"

  /**
   * Whether a large array's pages can leave the process, and stay away for as long as it lives.
   * Only G1 leaves such an array in place. A container does not count reserved huge pages in the first
   * place, and `-Xcheck:jni` shows native code a copy of the array.
   */
  lazy val sparesLargeArrays: Boolean = isKnown && isOn("UseG1GC") && !isOn("CheckJNICalls") &&
    (!isOn("UseLargePages") || isOn("UseTransparentHugePages"))

  /** Whether G1 would spare them, but another collector runs. */
  def lacksG1: Boolean = isKnown && option("UseG1GC").contains("false")

  /** G1 gives an array regions of its own if it takes more than half of one. */
  def regionBytes: Long = option("G1HeapRegionSize").fold(0L)(_.toLong)

  /** The heap that is in use, without the new objects, most of which are garbage. */
  def lastingBytes: Long = {
    var bytes = 0L
    ManagementFactory.getMemoryPoolMXBeans.forEach { pool =>
      if (pool.getType == MemoryType.HEAP && !pool.getName.contains("Eden"))
        bytes += pool.getUsage.getUsed
    }
    bytes
  }

  def fullCollections: Long = {
    var count = 0L
    ManagementFactory.getGarbageCollectorMXBeans.forEach { collector =>
      if (collector.getName == "G1 Old Generation") count += collector.getCollectionCount
    }
    count
  }

  /** Asks for a full collection, and returns whether one took place. */
  def collect(): Boolean = {
    val before = fullCollections
    System.gc()
    fullCollections > before
  }

  private def isOn(name: String): Boolean = option(name).contains("true")

  /** Another JVM than HotSpot has none of them. */
  private def option(name: String): Option[String] = Try {
    ManagementFactory.getPlatformMXBean(classOf[HotSpotDiagnosticMXBean]).getVMOption(name).getValue
  }.toOption
}
