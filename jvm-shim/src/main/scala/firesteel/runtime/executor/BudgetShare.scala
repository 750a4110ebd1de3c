package firesteel.runtime.executor

import org.apache.spark.SparkEnv
import org.apache.spark.firesteelbridge.{CoreBridge, MemoryBridge}

import firesteel.jni.{Library, NativeException, OverBudgetException}
import firesteel.runtime.conf.{Container, HostMemory, MemoryBudget, Settings, SparkSettings}

/** One step's use of this process's memory budget, which it sets when it opens. */
private[firesteel] final class BudgetShare private (
    env: SparkEnv,
    settings: Settings,
    container: Option[Container]
) extends AutoCloseable {
  import BudgetShare._

  private val spark = new SparkSettings(env.conf)
  private val usesOffHeap = container.exists(_.offHeap > 0)
  private var isOpen = false
  private var hasClosed = false
  private var isReviewed = false

  def open(): Unit = BudgetShare.synchronized {
    if (!isOpen && !hasClosed) {
      if (steps == 0) {
        taken = measure()
        freeOnHost = None
      }
      library.configure(budget(), settings.logLevel)
      library.spillBytesTo(CoreBridge.localDirectories(env), spark.encryptsSpills)
      steps += 1
      if (usesOffHeap) offHeapSteps += 1
      isOpen = true
    }
  }

  /** Loading may have made the JVM larger, or started Python's workers. Only the first call counts. */
  def review(): Unit = BudgetShare.synchronized {
    if (isOpen && !isReviewed && container.nonEmpty && settings.memory.isEmpty) {
      // What other steps have reserved need not be resident, and then the measure is too low.
      taken = measure().max(if (steps > 1) taken else 0)
      library.setBudget(budget())
    }
    isReviewed = true
  }

  /** Adds to a refusal the setting that would let the fit run. */
  def explain(error: Throwable): Throwable = error match {
    case refusal: OverBudgetException =>
      def set(key: String, bytes: Long) = s"$key to ${(bytes + (1 << 20) - 1) >> 20}m"
      val (wanted, own) = BudgetShare.synchronized((refusal.enough - offHeap, taken))
      val advice = container.filter(_ => settings.memory.isEmpty) match {
        case Some(it) => set(it.overheadKey, MemoryBudget.overheadFor(wanted, own))
        case None => set("spark.firesteel.memory", refusal.enough)
      }
      new NativeException(s"${refusal.getMessage}. Set $advice or more")
    case other => other
  }

  def explaining[T](body: => T): T =
    try body
    catch { case refusal: OverBudgetException => throw explain(refusal) }

  override def close(): Unit = BudgetShare.synchronized {
    if (isOpen) steps -= 1
    if (isOpen && steps == 0) {
      library.spillBytesTo(Array.empty, encrypt = false)
      if (container.nonEmpty) library.releaseFreePages()
    }
    if (isOpen && usesOffHeap) leaveOffHeap()
    isOpen = false
    hasClosed = true
  }

  private def library = Library.get

  /** A query's steps may go on for long after the last fit, and must not keep Spark's memory. */
  private def leaveOffHeap(): Unit = {
    offHeapSteps -= 1
    if (offHeapSteps == 0) {
      container.foreach(it => library.setBudget(MemoryBudget.inOverhead(it, taken)))
      MemoryBridge.returnOffHeap(env, offHeap)
      offHeap = 0
    }
  }

  private def measure(): Long = container.fold(0L) { container =>
    library.releaseFreePages()
    val accounted = library.memoryUse().used + MemoryBridge.offHeapUsed(env) - offHeap
    MemoryBudget.taken(container, spark, accounted)
  }

  /** Steps that overlap share one measurement, since their own rows would lower the next. */
  private def onHost(): Long = {
    freeOnHost = freeOnHost.orElse(Some(host.free(spark)))
    MemoryBudget.onHost(freeOnHost.get)
  }

  /** What the overhead cannot hold comes from Spark's off-heap memory, up to half of that. */
  private def budget(): Long =
    container.fold(settings.memory.getOrElse(onHost())) { container =>
      val inOverhead = MemoryBudget.inOverhead(container, taken)
      val wanted = settings.memory.fold(Long.MaxValue)(_ - inOverhead).min(container.offHeap / 2)
      offHeap += MemoryBridge.takeOffHeap(env, wanted - offHeap)
      settings.memory.getOrElse(inOverhead + offHeap)
    }
}

private[firesteel] object BudgetShare {
  private var steps = 0
  private var offHeapSteps = 0

  /** Of the container's overhead, by all but Firesteel. */
  private var taken = 0L

  private val host = new HostMemory
  private var freeOnHost: Option[Long] = None

  /** What Spark's memory manager has granted. */
  private var offHeap = 0L

  def ofFit(env: SparkEnv, settings: Settings): BudgetShare =
    new BudgetShare(env, settings, new SparkSettings(env.conf).executorContainer)

  /** For work within a query, whose own operators may need all of the off-heap memory. */
  def ofQuery(settings: Settings): BudgetShare = {
    val container = new SparkSettings(SparkEnv.get.conf).executorContainer
    new BudgetShare(SparkEnv.get, settings, container.map(_.copy(offHeap = 0)))
  }

  /** A driver has a budget only in a container, which is in cluster mode. No setting gives it. */
  def ofDriver(env: SparkEnv, settings: Settings): Option[BudgetShare] =
    new SparkSettings(env.conf).driverContainer.map { container =>
      new BudgetShare(env, settings.copy(memory = None), Some(container))
    }
}
