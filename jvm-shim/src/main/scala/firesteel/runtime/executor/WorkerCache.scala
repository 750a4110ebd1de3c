package firesteel.runtime.executor

import firesteel.runtime.rpc.Algorithm

/**
 * Keeps an executor's native worker for one fit. A worker outlives a round because it holds bounds
 * that speed up the next one. There is never a second, which would need the working memory once
 * more.
 */
private[runtime] final class WorkerCache(free: Long => Unit) {
  import WorkerCache.Entry

  private var current: Option[Entry] = None

  def getOrCreate(algorithm: Algorithm, partitions: Vector[Long])(create: => Long): Long =
    synchronized {
      dropIf(entry => entry.algorithm != algorithm.getClass || entry.partitions != partitions)
      if (current.isEmpty) current = Some(Entry(algorithm.getClass, partitions, create))
      current.get.handle
    }

  /** Frees the worker if it has any of these partitions. */
  def drop(partitions: Vector[Long]): Unit = dropIf(_.partitions.exists(partitions.toSet))

  private def dropIf(isStale: Entry => Boolean): Unit = synchronized {
    for (entry <- current if isStale(entry)) {
      current = None
      free(entry.handle)
    }
  }
}

private object WorkerCache {
  private final case class Entry(algorithm: Class[_], partitions: Vector[Long], handle: Long)
}
