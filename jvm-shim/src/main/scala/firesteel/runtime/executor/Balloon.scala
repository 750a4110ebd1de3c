package firesteel.runtime.executor

import org.apache.spark.SparkEnv
import org.apache.spark.firesteelbridge.MemoryBridge

import firesteel.jni.Library
import firesteel.runtime.conf.Collector

/**
 * Makes room in a container by keeping a part of the heap out of it. Arrays that nothing touches fill
 * that part, and their pages go back to the kernel. Spark counts them as it would cached blocks.
 *
 * It is sound only if [[Collector.sparesLargeArrays]], and serves one thread at a time.
 */
private[executor] final class Balloon(val env: SparkEnv) {

  /**
   * Each array fills one region, and so fits any gap. A longer one may find no place in a heap with
   * much free memory, and on YARN even an `OutOfMemoryError` that is caught ends the executor.
   */
  private val region = Collector.regionBytes
  private val arrayLength = ((region - Balloon.HeaderBytes) / 8).toInt

  private val mayMove = Collector.movesAsLastResort
  private var collections = Collector.fullCollections

  private var arrays = Vector.empty[Array[Long]]
  private var mostArrays = MemoryBridge.lastingStorage(env) / region

  /** The page at each end of an array stays. */
  private var roomPerArray = region - 2 * 4096

  /** Returns the room that it has made. */
  def bytes: Long = arrays.length * roomPerArray

  /** Returns the room that it could make at the expense of cached blocks. */
  def most: Long = mostArrays * roomPerArray

  /** Returns the room that it could make now, at nobody's expense. */
  def mostUnused: Long =
    most.min(bytes + MemoryBridge.spareStorage(env).min(freeHeap).max(0) / region * roomPerArray)

  /** Grows towards `target`. If that `isNeeded`, cached blocks make way as they would for a new one. */
  def inflate(target: Long, isNeeded: Boolean): Unit = {
    def lack = target.min(most) - bytes
    if (isNeeded && lack > 0) freeUp(lack + Balloon.Slack + region)
    while (lack > 0 && freeHeap >= region && MemoryBridge.takeStorage(env, region, isNeeded))
      addArray()
  }

  /** Shrinks to no less than `target`. The heap may fill the rest at once. */
  def deflate(target: Long): Unit =
    while (arrays.nonEmpty && bytes - roomPerArray >= target) {
      Library.get.restorePages(arrays.last, mayMove)
      arrays = arrays.init
      MemoryBridge.returnStorage(env, region)
    }

  /** Gives the kernel the pages that a full collection may have brought back. */
  def repair(): Unit = if (mayMove && Collector.fullCollections != collections) {
    collections = Collector.fullCollections
    arrays.foreach(Library.get.discardPages(_, mayMove))
  }

  private def addArray(): Unit = {
    var room = 0L
    try {
      val array = new Array[Long](arrayLength)
      room = Library.get.discardPages(array, mayMove)
      if (room > 0) {
        roomPerArray = roomPerArray.min(room)
        arrays :+= array
      } else {
        Library.get.restorePages(array, mayMove)
        mostArrays = arrays.length.toLong
      }
    } finally if (room == 0) MemoryBridge.returnStorage(env, region)
  }

  /** Spark's accounts miss much of what is on the heap, so a quarter of it must really stay free. */
  private def freeHeap: Long = Runtime.getRuntime.maxMemory / 4 * 3 - Collector.lastingBytes

  /** Garbage counts as used until it is collected, and G1 may pad a cached batch to twice its size. */
  private def freeUp(wanted: Long): Unit =
    if (freeHeap < wanted && Collector.collect()) {
      val lack = wanted - freeHeap
      if (lack > 0 && MemoryBridge.evict(env, lack)) System.gc()
    }
}

private object Balloon {
  private val HeaderBytes = 64

  /** Other threads go on filling the heap while it inflates. */
  private val Slack = 32L << 20
}
