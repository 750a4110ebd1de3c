package firesteel.runtime.executor

import scala.concurrent.duration._

import org.apache.spark.SparkEnv
import org.apache.spark.firesteelbridge.{CoreBridge, MemoryBridge}

import firesteel.jni.{Library, NativeException, OverBudgetException}
import firesteel.runtime.conf._

/** One step's use of this process's memory budget, which it sets when it opens. */
private[firesteel] final class BudgetShare private (
    env: SparkEnv,
    settings: Settings,
    container: Option[Container],
    isFit: Boolean
) extends AutoCloseable {
  import BudgetShare._

  private val spark = new SparkSettings(env.conf)

  /** The container, if it decides the budget. */
  private val automatic = container.filter(_ => settings.memory.isEmpty)
  private var isOpen = false
  private var hasClosed = false
  private var isReviewed = false
  private var holds = List.empty[Long]
  private var heldBytes = 0L

  def open(): Unit = BudgetShare.synchronized {
    if (!isOpen && !hasClosed) {
      // Steps that overlap share one measurement, since their own rows would lower the next.
      val isStale = container.nonEmpty || hostMeasurementEnds.isOverdue()
      if (if (isFit) fits == 0 else steps == 0 && isStale) measure(steps > 0)
      setBudget()
      library.beginStep(settings.logLevel)
      library.spillBytesTo(CoreBridge.localDirectories(env), spark.encryptsSpills)
      steps += 1
      if (isFit) fits += 1
      GrowingBudget.setIdle(false)
      isOpen = true
    }
  }

  /**
   * Loading may have made the JVM larger, or started Python's workers. And no worker has room yet for
   * the plan of `planBytes`, so that is held. Only the first call counts.
   */
  def review(planBytes: Long): Unit = BudgetShare.synchronized {
    if (isOpen && !isReviewed && automatic.nonEmpty) {
      measure(steps > 1)
      setBudget()
      hold(planBytes)
    }
    isReviewed = true
  }

  /** Makes sure that `bytes` are set aside for what the library does not count itself. */
  def hold(bytes: Long): Unit = BudgetShare.synchronized {
    if (isOpen && bytes > heldBytes) {
      holds ::= library.reserveForPlan(bytes - heldBytes)
      heldBytes = bytes
    }
  }

  def release(): Unit = BudgetShare.synchronized {
    holds.foreach(library.cleanup(_))
    holds = Nil
    heldBytes = 0
  }

  /** Adds to a refusal the setting that would let the fit run. */
  def explain(error: Throwable): Throwable = error match {
    case refusal: OverBudgetException =>
      def set(key: String, bytes: Long) = s"Set $key to ${(bytes + (1 << 20) - 1) >> 20}m or more"
      val (wanted, own) = BudgetShare.synchronized((refusal.enough - offHeap, taken))
      val advice = automatic.fold(set("spark.firesteel.memory", refusal.enough)) { it =>
        val wouldFitHeap = Collector.lacksG1 && wanted < MemoryBridge.lastingStorage(env) * 3 / 4
        set(it.overheadKey, MemoryBudget.overheadFor(wanted, own)) +
          (if (wouldFitHeap) s", or choose -XX:+UseG1GC in ${it.javaOptionsKey}" else "")
      }
      new NativeException(s"${refusal.getMessage}. $advice")
    case other => other
  }

  def explaining[T](body: => T): T =
    try body
    catch { case refusal: OverBudgetException => throw explain(refusal) }

  override def close(): Unit = BudgetShare.synchronized {
    release()
    if (isOpen) {
      steps -= 1
      if (isFit) fits -= 1
      if (steps == 0) {
        library.spillBytesTo(Array.empty, encrypt = false)
        if (container.nonEmpty) library.releaseFreePages()
        GrowingBudget.setIdle(true)
      }
      if (fits == 0 && offHeap > 0) container.foreach(leaveOffHeap)
    }
    isOpen = false
    hasClosed = true
  }

  private def library = Library.get

  /** A query's steps may go on for long after the last fit, and must not keep Spark's memory. */
  private def leaveOffHeap(container: Container): Unit = {
    val overrun = automatic.map(MemoryBudget.overrun(_, taken))
    GrowingBudget.set(env, MemoryBudget.inOverhead(container, taken), overrun)
    MemoryBridge.returnOffHeap(env, offHeap)
    offHeap = 0
  }

  /** What other steps have reserved need not be resident, so `besideOthers` it may come out too low. */
  private def measure(besideOthers: Boolean): Unit = {
    for (it <- container) {
      library.releaseFreePages()
      val accounted = library.memoryUse().used + MemoryBridge.offHeapUsed(env) - offHeap
      val found = MemoryBudget.taken(it, spark, accounted - GrowingBudget.borrowed)
      taken = if (besideOthers || GrowingBudget.hasEverBorrowed) found.max(taken) else found
    }
    freeOnHost = None
    hostMeasurementEnds = HostMeasurementLasts.fromNow
  }

  private def onHost(): Long = {
    freeOnHost = freeOnHost.orElse(Some(host.free(spark)))
    MemoryBudget.onHost(freeOnHost.get)
  }

  /** What the overhead cannot hold comes from Spark's off-heap memory, up to half of that. */
  private def setBudget(): Unit = {
    val bytes = container.fold(settings.memory.getOrElse(onHost())) { container =>
      val inOverhead = MemoryBudget.inOverhead(container, taken)
      val wanted = settings.memory.fold(Long.MaxValue)(_ - inOverhead).min(container.offHeap / 2)
      // A query's own operators may need all of it.
      if (isFit) offHeap += MemoryBridge.takeOffHeap(env, wanted - offHeap)
      settings.memory.getOrElse(inOverhead + offHeap)
    }
    GrowingBudget.set(env, bytes, automatic.map(MemoryBudget.overrun(_, taken)))
  }
}

private[firesteel] object BudgetShare {

  /** A query takes little of a host and may be over in a moment, so a recent measurement does for it. */
  private val HostMeasurementLasts = 10.seconds
  private var hostMeasurementEnds = Deadline.now

  private var steps = 0
  private var fits = 0

  /** Of the container's overhead, by all but Firesteel. */
  private var taken = 0L

  private val host = new HostMemory
  private var freeOnHost: Option[Long] = None

  /** What Spark's memory manager has granted. */
  private var offHeap = 0L

  def ofFit(env: SparkEnv, settings: Settings): BudgetShare =
    new BudgetShare(env, settings, new SparkSettings(env.conf).executorContainer, isFit = true)

  def ofQuery(settings: Settings): BudgetShare = {
    val env = SparkEnv.get
    new BudgetShare(env, settings, new SparkSettings(env.conf).executorContainer, isFit = false)
  }

  /** A driver has a budget only in a container, which is in cluster mode. No setting gives it. */
  def ofDriver(env: SparkEnv, settings: Settings): Option[BudgetShare] =
    new SparkSettings(env.conf).driverContainer.map { container =>
      new BudgetShare(env, settings.copy(memory = None), Some(container), isFit = true)
    }
}
