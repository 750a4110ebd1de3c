package firesteel.runtime.conf

import java.io.File
import java.nio.file.{Files, Paths}

import org.apache.commons.io.FileUtils
import org.apache.spark.{SPARK_VERSION, SparkConf}
import org.scalatest.funsuite.AnyFunSuite

class MemoryBudgetSuite extends AnyFunSuite {
  private val MiB = 1L << 20

  /** The keys are those after `spark.`. */
  private def settings(master: String, pairs: (String, String)*): SparkSettings = {
    val named = pairs.map { case (key, value) => s"spark.$key" -> value }
    new SparkSettings(new SparkConf(false).setMaster(master).setAll(named))
  }

  private def overhead(master: String, pairs: (String, String)*): Long =
    settings(master, pairs: _*).executorContainer.get.overhead / MiB

  /** Lends a folder that has these files, as /proc and as the mount of the control groups. */
  private def withFiles[T](files: (String, String)*)(use: File => T): T = {
    val root = Files.createTempDirectory("proc")
    try {
      for ((name, text) <- files) FileUtils.write(new File(root.toFile, name), text, "US-ASCII")
      Files.createSymbolicLink(root.resolve("self"), Paths.get("1"))
      use(root.toFile)
    } finally FileUtils.deleteDirectory(root.toFile)
  }

  private def withProcesses(files: (String, String)*)(use: Processes => Any): Unit =
    withFiles(files: _*)(root => use(new Processes(root)))

  /** The files of a JVM, with sizes in MiB. */
  private def jvm(pid: Int, heap: Int, resident: Int, words: String*) = Seq(
    s"$pid/cmdline" -> (Seq("java", "-Xmx1m", s"-Xmx${heap}m") ++ words).mkString("\u0000"),
    s"$pid/status" -> s"VmRSS:\t${resident << 10} kB\n"
  )

  private def executor(pid: Int, heap: Int, resident: Int, application: String) =
    jvm(pid, heap, resident, "org.apache.spark.executor.Backend", "--app-id", application)

  /** This process may grow by 3,000 MiB, and the others of Spark by 2,000 and 1,000. */
  private val Host =
    Seq("meminfo" -> s"MemTotal: ${32000 << 10} kB\nMemAvailable:  ${20000 << 10} kB\n") ++
      executor(1, 4000, 1000, "ours") ++ executor(2, 4000, 2000, "ours") ++
      executor(3, 1200, 200, "theirs") ++ jvm(4, 64000, 100, "example.Editor")

  private def freeMiB(files: Seq[(String, String)], pairs: (String, String)*): Long =
    withFiles(Host ++ files: _*) { root =>
      new HostMemory(new Processes(root), root).free(settings("local", pairs: _*), 4000 * MiB) / MiB
    }

  test("the overhead is what this Spark asks its cluster for") {
    val large = "executor.memory" -> "10g"
    val ofKubernetes = "kubernetes.memoryOverheadFactor" -> "0.4"
    assert(overhead("yarn") == 384)
    assert(overhead("yarn", "executor.memory" -> "4g") == 409)
    assert(overhead("yarn", large, "executor.memoryOverhead" -> "100") == 100)
    assert(overhead("yarn", large, ofKubernetes) == 1024)
    assert(overhead("k8s://x", large, ofKubernetes) == 4096)
    assert(
      overhead("k8s://x", large, ofKubernetes, "executor.memoryOverheadFactor" -> "0.2") == 2048
    )
    val least = overhead("yarn", "executor.minMemoryOverhead" -> "1g")
    assert(least == (if (SPARK_VERSION.startsWith("3.")) 384 else 1024))
    assert(settings("spark://master:7077").executorContainer.isEmpty)
  }

  test("off-heap memory and Python's count only where Spark adds them to the container") {
    val sizes = Seq("memory.offHeap.size" -> "2g", "executor.pyspark.memory" -> "1g")
    val switches = Seq("memory.offHeap.enabled" -> "true", "yarn.isPython" -> "true")
    val found = Seq(sizes, sizes ++ switches).flatMap(settings("yarn", _: _*).executorContainer)
    assert(found.map(it => (it.offHeap / MiB, it.python / MiB)) == Seq((0, 0), (2048, 1024)))
  }

  test("a driver has a container only in cluster mode") {
    val cluster = "submit.deployMode" -> "cluster"
    val inPod =
      Seq("kubernetes.submitInDriver" -> "true", "kubernetes.memoryOverheadFactor" -> "0.4")
    assert(settings("yarn", cluster).driverContainer.map(_.overhead / MiB).contains(384))
    assert(settings("k8s://x", inPod: _*).driverContainer.map(_.overhead / MiB).contains(409))
    assert(settings("yarn").driverContainer.isEmpty && settings("k8s://x").driverContainer.isEmpty)
    assert(settings("spark://master:7077", cluster).driverContainer.isEmpty)
  }

  test("the budget is what the JVM leaves of the overhead, and the advised overhead gives it") {
    def budget(overhead: Long, taken: Long) =
      MemoryBudget.inOverhead(Container("executor", overhead, 0, 0), taken)
    assert(budget(409 * MiB, 349 * MiB) == 60 * MiB)
    assert(budget(4096 * MiB, 349 * MiB) == 2048 * MiB)
    assert(budget(409 * MiB, 500 * MiB) == 24 * MiB)
    for (wanted <- Seq(30, 300, 3000).map(_ * MiB); taken <- Seq(200, 900).map(_ * MiB)) {
      assert(budget(MemoryBudget.overheadFor(wanted, taken), taken + 20 * MiB) >= wanted)
    }
  }

  test("on a host, the heaps of Spark's processes are not free") {
    assert(freeMiB(Nil) == 20000 - 3000 - 2000 - 1000)
    // Native rows make a neighbour resident, though its heap may still be empty.
    val small = "meminfo" -> s"MemTotal: ${16000 << 10} kB\nMemAvailable: ${11000 << 10} kB\n"
    assert(freeMiB(executor(2, 4000, 4000, "ours") :+ small) == 16000 - 4000 - 4000 - 1200)
  }

  test("nor is the off-heap memory and Python's of this application's executors") {
    val size = "memory.offHeap.size" -> "2500m"
    assert(freeMiB(Nil, size) == 14000)
    assert(freeMiB(Nil, size, "memory.offHeap.enabled" -> "true") == 14000 - 2 * 2500)
    val worker = Seq("1/task/1/children" -> "9 ", "9/status" -> s"VmRSS:\t${300 << 10} kB\n")
    assert(freeMiB(worker, "executor.pyspark.memory" -> "1000") == 14000 - 700 - 1000)
  }

  test("a control group leaves its limit, less what all of its processes use or were promised") {
    def bytes(mebibytes: Int) = s"${mebibytes * MiB}\n"
    def in(groups: String*) = groups.zipWithIndex.map { case (it, at) => s"${at + 1}/cgroup" -> it }
    def stat(prefix: String) =
      s"${prefix}shmem ${bytes(900)}${prefix}active_file ${bytes(100)}${prefix}inactive_file ${bytes(400)}"
    val unified = in("0::/spark/a\n", "0::/spark/b\n", "0::/sparkle\n") ++ Seq(
      "spark/a/memory.max" -> "max\n",
      "spark/a/memory.current" -> bytes(1500),
      "spark/memory.max" -> bytes(12000),
      "spark/memory.high" -> "max\n",
      "spark/memory.current" -> bytes(6000),
      "spark/memory.stat" -> stat("")
    )
    assert(freeMiB(unified) == 12000 - 6000 + 500 - 3000 - 2000)
    assert(freeMiB(unified :+ ("spark/a/memory.high" -> bytes(5000))) == 5000 - 1500 - 3000)

    // Docker mounts a container's own group as the root.
    val legacy = in("5:cpu,memory:/docker/1f\n0::/\n") ++ Seq(
      "memory/memory.limit_in_bytes" -> bytes(8000),
      "memory/memory.usage_in_bytes" -> bytes(2000),
      "memory/memory.stat" -> (stat("") + stat("total_"))
    )
    assert(freeMiB(legacy) == 8000 - 2000 + 500 - 3000)
    assert(freeMiB(legacy :+ ("memory/memory.limit_in_bytes" -> "9223372036854771712\n")) == 14000)
  }

  test("a process's descendants are found through all of its threads") {
    val children = Seq("1/task/1" -> "", "1/task/7" -> "20 ", "20/task/20" -> "21 22 ")
    withProcesses(children.map { case (task, list) => s"$task/children" -> list }: _*) {
      processes =>
        assert(processes.descendants("self").sorted == Seq("20", "21", "22"))
    }
  }

  test("on a host, executors divide the budget as they divide the cores") {
    val free = 2000 * MiB * Runtime.getRuntime.availableProcessors
    assert(MemoryBudget.onHost(free) == free / 2)
    withProcesses("1/cmdline" -> Seq("java", "--cores", "1", "--app-id").mkString("\u0000")) {
      oneCore => assert(MemoryBudget.onHost(free, oneCore) == 1000 * MiB)
    }
  }
}
