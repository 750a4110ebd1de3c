package firesteel.runtime.rpc

import scala.concurrent.duration.FiniteDuration
import scala.util.Try

import org.apache.spark.firesteelbridge.CoreBridge.Endpoint

import firesteel.jni.{Library, Scope}

/** Carries native bytes, such as a saved plan or an answer, to another process. */
private[runtime] sealed trait RemoteBytes {
  def length: Long
}

private[runtime] object RemoteBytes {
  private final case class Inline(bytes: Array[Byte]) extends RemoteBytes {
    override def length: Long = bytes.length.toLong
  }

  /** These bytes stay with the sender and are fetched in chunks, so no heap or message holds them all. */
  private final case class Stored(handle: Long, length: Long) extends RemoteBytes

  private final case class Read(handle: Long, offset: Long)

  val MaxInlineBytes: Int = 256 << 10

  /** This is well under the least value of `spark.rpc.message.maxSize`, which is 1 MiB. */
  private val ChunkBytes = 768 << 10
  private val Route = "bytes"

  /** Takes over `bytes`. If they are too many to send inline, they last until `scope` frees them. */
  def apply(bytes: Long, scope: Scope, maxInlineBytes: Int = MaxInlineBytes): RemoteBytes = {
    val length = Library.get.countBytes(scope.own(bytes))
    if (length > maxInlineBytes) {
      Mailbox.get.open(Route, Server)
      Stored(bytes, length)
    } else {
      try Inline(Library.get.readBytes(bytes, 0, maxInlineBytes))
      finally scope.free(bytes)
    }
  }

  def discard(bytes: RemoteBytes, scope: Scope): Unit = bytes match {
    case Stored(handle, _) => scope.free(handle)
    case Inline(_) =>
  }

  /** Lends `use` a handle to a copy of the bytes. Returns `None` if the sender has freed them. */
  def fetch[T](remote: RemoteBytes, sender: => Endpoint, timeout: FiniteDuration)(
      use: Long => T
  ): Option[T] = {
    val chunks = remote match {
      case Inline(content) => Iterator.single(Option(content))
      case Stored(handle, length) =>
        val reads = (0L until length by ChunkBytes.toLong).iterator.map(Read(handle, _))
        reads.map(Mailbox.get.askAndWait[Array[Byte]](sender, Route, _, timeout))
    }
    Scope.using(Library.get.newBytes()) { bytes =>
      val isWhole = chunks.forall(_.map(Library.get.appendBytes(bytes, _)).nonEmpty)
      if (isWhole) Some(use(bytes)) else None
    }
  }

  private object Server extends Mailbox.Recipient {
    override def receive(message: Any, sender: Endpoint): Option[Any] = message match {
      case Read(handle, offset) => Try(Library.get.readBytes(handle, offset, ChunkBytes)).toOption
      case _ => None
    }

    override def close(): Unit = ()
  }
}
