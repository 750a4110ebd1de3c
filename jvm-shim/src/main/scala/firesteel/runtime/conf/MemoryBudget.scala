package firesteel.runtime.conf

import java.lang.management.{BufferPoolMXBean, ManagementFactory}

import org.apache.spark.SparkConf

/** How much native memory a process may use when `spark.firesteel.memory` does not say. */
private[firesteel] object MemoryBudget {
  private val MiB = 1L << 20

  /** Even a full container runs small fits: compiling one query can take the JVM as much. */
  private val LeastInContainer = 24 * MiB
  private val LeastOnHost = 64 * MiB

  /**
   * Leaves room for what the JVM adds during a fit, such as compiled code and each task's batch of rows.
   * A JVM with a heap of 16 GiB can take another 60 MiB for a moment while it reads Parquet.
   */
  private def margin(cores: Int, heap: Long): Long =
    (12 + 4L * cores) * MiB + (heap - 4096 * MiB).max(0) / 96

  /** The budget of an executor that has no fit yet. */
  def automatic(conf: SparkConf): Long = {
    val spark = new SparkSettings(conf)
    spark.executorContainer.fold(onHost(new HostMemory().free(spark))) { container =>
      inOverhead(container, taken(container, spark, accounted = 0)) + container.offHeap / 2
    }
  }

  /** Whether that budget grows at the heap's expense when it falls short. */
  def grows(conf: SparkConf): Boolean =
    new SparkSettings(conf).executorContainer.nonEmpty && Collector.sparesLargeArrays

  /** What is not `taken` of the overhead. Half is always left for what may come, such as Python. */
  private[runtime] def inOverhead(container: Container, taken: Long): Long =
    (container.overhead - taken).min(container.overhead / 2).max(LeastInContainer)

  /** How far the least budget goes beyond the overhead. A JVM that takes far more is lost anyway. */
  private[runtime] def overrun(container: Container, taken: Long): Long =
    (taken + LeastInContainer - container.overhead).max(0).min(container.overhead / 2)

  /** An overhead that leaves `budget`, even if a new JVM takes somewhat more than this one. */
  private[runtime] def overheadFor(budget: Long, taken: Long): Long =
    (2 * budget).max(taken + taken / 4 + budget)

  /**
   * How much of the overhead this process will use without Firesteel, once its heap is full.
   *
   * @param accounted is resident now, but belongs to the budget or to Spark's off-heap memory
   */
  private[runtime] def taken(container: Container, spark: SparkSettings, accounted: Long): Long = {
    val (processes, heap) = (new Processes, Runtime.getRuntime)
    // The collector's tables grow with the heap.
    def tablesFor(heapBytes: Long) = heapBytes / 24
    val measured = processes.residentBytes("self") - heap.totalMemory - accounted +
      tablesFor(heap.maxMemory - heap.totalMemory)
    // That is too little if some of the heap is committed but untouched.
    var known = ManagementFactory.getMemoryMXBean.getNonHeapMemoryUsage.getCommitted +
      tablesFor(heap.maxMemory) + 48 * MiB
    ManagementFactory.getPlatformMXBeans(classOf[BufferPoolMXBean]).forEach { pool =>
      if (pool.getName == "direct") known += pool.getMemoryUsed
    }
    val children = processes.descendants("self").map(processes.residentBytes).sum
    measured.max(known) + (children - container.python).max(0) +
      margin(spark.executorCores.getOrElse(1), heap.maxMemory)
  }

  /** Executors that share a host share half of its `free` memory as they share its cores. */
  private[runtime] def onHost(free: Long, processes: Processes = new Processes): Long = {
    val hostCores = Runtime.getRuntime.availableProcessors
    val cores = processes.ownCores.fold(hostCores)(_.min(hostCores))
    (free / 2 * cores / hostCores).max(LeastOnHost)
  }
}
