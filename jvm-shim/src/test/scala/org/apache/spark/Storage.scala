package org.apache.spark

object Storage {

  /** The storage memory on the heap that neither a block nor its making takes. */
  def withoutBlocks(): Long = {
    val (env, blocks) = (SparkEnv.get, SparkEnv.get.blockManager)
    val ids = blocks.getMatchingBlockIds(_ => true)
    val held = ids.flatMap(blocks.getStatus(_).toList).map(_.memSize).sum
    (env.memoryManager.storageMemoryUsed - held - blocks.memoryStore.currentUnrollMemory).max(0)
  }
}
