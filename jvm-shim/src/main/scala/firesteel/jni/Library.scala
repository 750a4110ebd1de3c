package firesteel.jni

import java.nio.ByteBuffer

/**
 * Declares the entry points of `libfiresteel.so` that serve every algorithm. Holding an instance
 * proves that the library is loaded and fits this jar.
 *
 * A `Long` that names a native object is a handle: a key that the library looks up, never an
 * address. A handle that is stale or of the wrong kind gives a [[NativeException]].
 */
private[firesteel] final class Library private () {

  /**
   * Checks the ABI, and then binds the `@native` methods of every class that the library serves. It
   * names each method or constructor that only one side has.
   */
  @native def init(abi: Int): Unit
  @native def hasEntryPoints(className: String): Boolean

  /** Sets the process's log level, and counts its peak memory from now. */
  @native def beginStep(logLevel: String): Unit

  /** Sets the process's memory budget, and how far its [[Lender]] is likely to raise it. */
  @native def setBudget(bytes: Long, ifWanted: Long, ifNeeded: Long): Unit
  @native def setLender(lender: AnyRef): Unit

  /** Lowers the budget to the most that was used since the last call, or to `least`, and returns it. */
  @native def shrinkBudget(least: Long): Long

  /** Gives the kernel the pages of an array that fills one of G1's regions, and returns their bytes. */
  @native def discardPages(zeros: Array[Long], mayMove: Boolean): Long
  @native def restorePages(zeros: Array[Long], mayMove: Boolean): Unit

  /** Holds a part of the budget until the handle is freed. */
  @native def reserveForPlan(bytes: Long): Long

  /** Makes new byte strings count against the budget and spill to `directories`, unless that is empty. */
  @native def spillBytesTo(directories: Array[String], encrypt: Boolean): Unit

  /** Returns to the kernel what `malloc` keeps of freed memory, the JVM's included. */
  @native def releaseFreePages(): Unit

  /** Frees an object once no call is using it. It ignores a stale handle. */
  @native def cleanup(handle: Long): Unit

  @native def memoryUse(): MemoryUse

  // These copy rows into native memory.
  @native def addressOf(direct: ByteBuffer): Long
  @native def newStore(spillDirectories: Array[String], encrypt: Boolean): Long
  @native def spilledBytes(store: Long): Long
  @native def newBuilder(store: Long, partition: Int, needsDirection: Boolean): Long

  /**
   * `records` has one every `stride` bytes from `start` on. For up to `most` after the first, while
   * their `heading` bytes equal its, copies the `length` bytes that follow. Returns how many.
   */
  @native def copyAlike(
      records: Array[Byte],
      start: Int,
      stride: Int,
      heading: Int,
      length: Int,
      most: Int,
      target: ByteBuffer,
      targetOffset: Int
  ): Int

  /** Returns the most rows and the most bytes of values that `loadRows` puts into one block. */
  @native def blockCapacity(): Array[Int]

  /**
   * Reads each buffer up to its limit, stores the whole blocks, and returns how many rows are left.
   * `next` counts the values of the row that follows, and is negative if none does.
   */
  @native def loadRows(
      builder: Long,
      columns: Int,
      entries: ByteBuffer,
      values: ByteBuffer,
      valuesAreFloats: Boolean,
      indices: ByteBuffer,
      weights: ByteBuffer,
      labels: ByteBuffer,
      next: Int
  ): Int
  @native def finishPartition(builder: Long): Long
  @native def partitionStats(partition: Long): Array[Byte]

  // These handle byte strings, which may be too long for an array.
  @native def newBytes(): Long
  @native def appendBytes(bytes: Long, chunk: Array[Byte]): Unit
  @native def countBytes(bytes: Long): Long
  @native def readBytes(bytes: Long, offset: Long, atMost: Int): Array[Byte]

  // These start and cancel the threads that compute.
  @native def newCancel(): Long
  @native def cancel(cancel: Long): Unit
  @native def newComputePool(threads: Int, cancel: Long): Long

  /** The bytes that the driver needs to advance the plan itself. */
  @native def driverNeed(plan: Long): Long
  @native def savePlan(plan: Long): Long
  @native def progress(plan: Long): Progress
  @native def newWorker(plan: Long, partitions: Array[Long], instructionSet: String): Long
  @native def effort(plan: Long, worker: Long): Effort

  /** Runs a whole round: it answers, merges the answers over `link` (0 for a lone rank) and advances. */
  @native def step(plan: Long, worker: Long, pool: Long, link: Long): Unit

  /** Returns a handle to the bytes of the worker's answer to the plan's next round. */
  @native def answer(plan: Long, worker: Long, pool: Long): Long
  @native def newTotal(): Long
  @native def addAnswer(total: Long, bytes: Long): Unit
  @native def advance(plan: Long, total: Long, pool: Long): Unit

  /** Lists this host's active RDMA ports, one per line, whether or not UCX can open them. */
  @native def rdmaPorts(): String

  // These run links over UCX or TLS. Only the thread that opened a link can use its handle.
  @native def openLink(
      bundleDirectory: String,
      host: String,
      transports: String,
      devices: String,
      reach: Int,
      token: Array[Byte],
      attempt: Int,
      timeoutMillis: Long,
      memory: ByteBuffer
  ): Long

  /** Listens on the first free port of the range. Port 0 means any. */
  @native def openTlsLink(
      host: String,
      firstPort: Int,
      lastPort: Int,
      token: Array[Byte],
      attempt: Int,
      timeoutMillis: Long
  ): Long
  @native def linkAddress(link: Long): Array[Byte]

  /** Returns the name of the transport. */
  @native def connectLink(
      link: Long,
      rank: Int,
      addresses: Array[Array[Byte]],
      cancel: Long
  ): String
  @native def finishLink(link: Long): Unit
}

private[firesteel] object Library {

  /** This changes whenever the meaning of an entry point does. `native/jni` has the same number. */
  private val Abi = 6

  /** Loads the library, or throws [[NativeUnavailableException]] at every call if it cannot be used. */
  lazy val get: Library = {
    NativeLoader.load()
    val library = new Library
    try library.init(Abi)
    catch {
      case error @ (_: NativeException | _: UnsatisfiedLinkError) =>
        throw mismatch(error.getMessage, error)
    }
    library
  }

  /** Returns an object with further `@native` methods, once the library has bound them. */
  def bound[T <: AnyRef](entryPoints: T): T = {
    val name = entryPoints.getClass.getName
    if (get.hasEntryPoints(name)) entryPoints else throw mismatch(s"the library lacks $name", null)
  }

  private def mismatch(problem: String, cause: Throwable): NativeUnavailableException = {
    val reason = s"the native library does not fit this jar (ABI $Abi): $problem"
    new NativeUnavailableException(reason, cause)
  }
}
