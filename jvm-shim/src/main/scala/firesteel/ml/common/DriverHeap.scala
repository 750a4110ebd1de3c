package firesteel.ml.common

import firesteel.runtime.failure.InputRefused

/** Stock's models live on the driver's heap, so one that cannot fit is not worth training. */
private[ml] object DriverHeap {

  /** Collectors pad large arrays, and need some room to work in. */
  private val Padding = 1.15

  /** Refuses the fit unless the heap has room for `bytes`. The error calls them `what`. */
  def require(bytes: Long, what: String): Unit = {
    val heap = Runtime.getRuntime
    val needed = (bytes * Padding).toLong
    def free = heap.maxMemory - (heap.totalMemory - heap.freeMemory)
    // Until it is collected, garbage counts as used.
    if (needed > free && needed <= heap.maxMemory) System.gc()
    if (needed > free) {
      throw new InputRefused(
        new IllegalArgumentException(
          s"$what need ${needed >> 20} MiB of the driver's heap, but only ${free >> 20} MiB of " +
            s"its ${heap.maxMemory >> 20} MiB are free. Raise spark.driver.memory"
        )
      )
    }
  }
}
