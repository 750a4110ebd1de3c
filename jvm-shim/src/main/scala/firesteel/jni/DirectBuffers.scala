package firesteel.jni

import java.lang.ref.WeakReference
import java.nio.{ByteBuffer, ByteOrder}
import java.util.concurrent.ConcurrentLinkedDeque

/**
 * Keeps a pool of direct buffers of one size, because they are slow to allocate and only a garbage
 * collection frees them. The collector may still take an idle one.
 */
private[firesteel] final class DirectBuffers(val bytes: Int) {
  private val idle = new ConcurrentLinkedDeque[WeakReference[ByteBuffer]]

  def take(): ByteBuffer =
    Iterator
      .continually(idle.pollFirst())
      .takeWhile(_ != null)
      .map(_.get)
      .find(_ != null)
      .getOrElse(DirectBuffers.allocate(bytes))

  def giveBack(buffer: ByteBuffer): Unit =
    if (buffer.capacity == bytes) idle.addFirst(new WeakReference(buffer))
}

private[firesteel] object DirectBuffers {

  /** Throws a [[NativeException]] if there is no room: an `OutOfMemoryError` ends an executor. */
  def allocate(bytes: Int): ByteBuffer =
    try ByteBuffer.allocateDirect(bytes).order(ByteOrder.nativeOrder)
    catch {
      case error: OutOfMemoryError =>
        val advice = "Raise -XX:MaxDirectMemorySize, or the memory that the process may use"
        throw new NativeException(
          s"cannot allocate a direct buffer of $bytes bytes (${error.getMessage}). $advice"
        )
    }
}
