package org.apache.spark.firesteelbridge

import org.apache.spark.{SparkContext, SparkEnv}
import org.apache.spark.internal.config.MEMORY_STORAGE_FRACTION
import org.apache.spark.memory.MemoryMode.{OFF_HEAP, ON_HEAP}
import org.apache.spark.storage.TestBlockId

/** Firesteel's only use of Spark's memory manager. Not for users. */
object MemoryBridge {

  /** It is only a name for Spark's log. */
  private val Block = TestBlockId("firesteel")

  /** The storage on the heap that tasks can never claim back. A cluster's driver runs no tasks. */
  def lastingStorage(env: SparkEnv): Long = {
    val manager = env.memoryManager
    val all =
      manager.synchronized(manager.maxOnHeapStorageMemory + manager.onHeapExecutionMemoryUsed)
    if (env.executorId == SparkContext.DRIVER_IDENTIFIER) all
    else (all * env.conf.get(MEMORY_STORAGE_FRACTION)).toLong
  }

  /** What can be taken without costing a cached block its place, now or when tasks want memory. */
  def spareStorage(env: SparkEnv): Long = env.memoryManager.synchronized {
    freeStorage(env).min(lastingStorage(env) - env.memoryManager.onHeapStorageMemoryUsed)
  }

  /** Takes storage on the heap, and returns whether there was enough. */
  def takeStorage(env: SparkEnv, bytes: Long, mayEvict: Boolean): Boolean =
    env.memoryManager.synchronized {
      val room = if (mayEvict) lastingStorage(env) - taken else spareStorage(env)
      val isGranted = bytes <= room && env.memoryManager.acquireStorageMemory(Block, bytes, ON_HEAP)
      if (isGranted) countTaken(bytes)
      isGranted
    }

  def returnStorage(env: SparkEnv, bytes: Long): Unit = env.memoryManager.synchronized {
    env.memoryManager.releaseStorageMemory(bytes, ON_HEAP)
    countTaken(-bytes)
  }

  /** Evicts `bytes` of cached blocks from the heap, and returns whether there were that many. */
  def evict(env: SparkEnv, bytes: Long): Boolean = env.memoryManager.synchronized {
    val all = freeStorage(env) + bytes
    val isGranted = env.memoryManager.acquireStorageMemory(Block, all, ON_HEAP)
    if (isGranted) env.memoryManager.releaseStorageMemory(all, ON_HEAP)
    isGranted
  }

  private def freeStorage(env: SparkEnv): Long =
    env.memoryManager.maxOnHeapStorageMemory - env.memoryManager.onHeapStorageMemoryUsed

  // Each class loader has its own copy of this object, so their total is a system property.
  private val TakenKey = "firesteel.storageBytes"
  private def taken: Long = sys.props.get(TakenKey).fold(0L)(_.toLong)
  private def countTaken(bytes: Long): Unit = sys.props(TakenKey) = (taken + bytes).toString

  /**
   * Takes up to `wanted` bytes of Spark's off-heap memory, and returns how many. They count as
   * storage, which unlike a task's memory may outlive the task. No cached block is evicted for them.
   */
  def takeOffHeap(env: SparkEnv, wanted: Long): Long = {
    val manager = env.memoryManager
    manager.synchronized {
      val bytes = wanted.min(manager.maxOffHeapStorageMemory - manager.offHeapStorageMemoryUsed)
      if (bytes > 0 && manager.acquireStorageMemory(Block, bytes, OFF_HEAP)) bytes else 0
    }
  }

  def returnOffHeap(env: SparkEnv, bytes: Long): Unit =
    env.memoryManager.releaseStorageMemory(bytes, OFF_HEAP)

  /** What Spark has handed out of its off-heap memory, to anyone. */
  def offHeapUsed(env: SparkEnv): Long =
    env.memoryManager.offHeapExecutionMemoryUsed + env.memoryManager.offHeapStorageMemoryUsed
}
