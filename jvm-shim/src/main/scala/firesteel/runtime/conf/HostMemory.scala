package firesteel.runtime.conf

import java.io.File

import scala.concurrent.duration._
import scala.util.Try

/**
 * The memory that is free for a process that no cluster manager has put in a container. The host
 * limits it, and so does each control group that the process is in.
 *
 * @param groups is where the control groups are mounted
 */
private[runtime] final class HostMemory(
    processes: Processes = new Processes,
    groups: File = new File("/sys/fs/cgroup")
) {
  import HostMemory._

  private var others = Seq.empty[SparkProcess]
  private var nextSearch = Deadline.now

  /** What is left once Spark's processes and Python's workers have all that they were promised. */
  def free(spark: SparkSettings, ownHeap: Long = Runtime.getRuntime.maxMemory): Long = {
    val self = SparkProcess("self", ownHeap, isFellowExecutor = true)
    val claims = (self +: otherSparkProcesses()).flatMap(claimOf(_, spark))
    val onHost = left(processes.totalBytes, processes.availableBytes, claims)
    val inGroups = for {
      group <- processes.memoryGroup("self").toList.flatMap(_.withAncestors)
      (limit, available) <- limitAndAvailable(group)
    } yield left(limit, available, claims.filter(_.group.exists(group.contains)))
    inGroups.foldLeft(onHost)(_ min _)
  }

  /** A process that holds native rows seems to have less growth left, so the limit is checked too. */
  private def left(limit: Long, available: Long, claims: Seq[Claim]): Long =
    (limit - claims.map(_.promised).sum).min(available - claims.map(_.growth).sum)

  /** Reading every process's command line would slow down a series of small steps. */
  private def otherSparkProcesses(): Seq[SparkProcess] = {
    if (nextSearch.isOverdue()) {
      others = processes.otherSparkProcesses
      nextSearch = SearchInterval.fromNow
    }
    others
  }

  /**
   * Another application's settings are unknown, so only its heaps count as promised. A process that
   * has ended has no claim.
   */
  private def claimOf(process: SparkProcess, spark: SparkSettings): Option[Claim] = {
    val resident = processes.residentBytes(process.name)
    val (offHeap, python) =
      if (process.isFellowExecutor) (spark.offHeapBytes, spark.pythonBytes) else (0L, 0L)
    def workers = processes.descendants(process.name).map(processes.residentBytes).sum
    def growth = (process.heap + offHeap - resident).max(0) +
      (if (python > 0) (python - workers).max(0) else 0)
    if (resident == 0) None
    else Some(Claim(processes.memoryGroup(process.name), process.heap + offHeap + python, growth))
  }

  /** Empty if the group has no limit. The kernel gives up cached files before it kills a process. */
  private def limitAndAvailable(group: ControlGroup): Option[(Long, Long)] = {
    val files = if (group.isUnified) Unified else Legacy
    val directory = new File(groups, (files.mount +: group.path).mkString("/"))
    def read(name: String): String = Processes.read(new File(directory, name))
    def number(name: String): Option[Long] = Try(read(name).trim.toLong).toOption
    def cached: Long = s"(?m)^${files.statPrefix}(?:in)?active_file (\\d+)".r
      .findAllMatchIn(read("memory.stat"))
      .map(_.group(1).toLong)
      .sum
    for {
      limit <- files.limits.flatMap(number).reduceOption(_ min _) if limit < Unlimited
      used <- number(files.usage)
    } yield (limit, limit - used + cached)
  }
}

private object HostMemory {
  private val SearchInterval = 10.seconds

  /** Version 1 of control groups writes a huge number where there is no limit. */
  private val Unlimited = 1L << 62

  /** What a process was `promised`, and the `growth` by which it still falls short of that. */
  private final case class Claim(group: Option[ControlGroup], promised: Long, growth: Long)

  /** The names that one version of control groups has for its files. */
  private final case class Files(
      mount: String,
      limits: Seq[String],
      usage: String,
      statPrefix: String
  )

  private val Unified = Files(".", Seq("memory.max", "memory.high"), "memory.current", "")
  private val Legacy =
    Files("memory", Seq("memory.limit_in_bytes"), "memory.usage_in_bytes", "total_")
}
