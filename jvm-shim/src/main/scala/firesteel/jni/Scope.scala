package firesteel.jni

import java.util.concurrent.CancellationException

import scala.collection.mutable

/** Owns handles and frees them when it closes. Any thread may close it at any time. */
private[firesteel] final class Scope extends AutoCloseable {
  private val handles = mutable.Set.empty[Long]
  private var closed = false

  /** Returns `handle`, or frees it and throws if the scope has closed meanwhile. */
  def own(handle: Long): Long = {
    if (!synchronized(!closed && handles.add(handle))) {
      Library.get.cleanup(handle)
      throw new CancellationException("the fit has moved on")
    }
    handle
  }

  def free(handle: Long): Unit =
    if (synchronized(handles.remove(handle))) Library.get.cleanup(handle)

  override def close(): Unit = {
    val remaining = synchronized {
      closed = true
      handles.toList
    }
    remaining.foreach(free)
  }
}

private[firesteel] object Scope {
  def apply[T](body: Scope => T): T = {
    val scope = new Scope
    try body(scope)
    finally scope.close()
  }

  /** Frees `handle` after `body`. */
  def using[T](handle: Long)(body: Long => T): T =
    try body(handle)
    finally Library.get.cleanup(handle)
}
