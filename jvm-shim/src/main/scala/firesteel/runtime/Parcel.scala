package firesteel.runtime

import scala.concurrent.duration.FiniteDuration
import scala.util.Try

import org.apache.spark.firesteelbridge.CoreBridge.Endpoint

import firesteel.jni.{Library, Scope}

/** Native bytes on their way to another process: a saved plan, or an answer. */
private[runtime] sealed trait Parcel

private[runtime] object Parcel {
  final case class Enclosed(bytes: Array[Byte]) extends Parcel

  /** Stays with the sender, and is fetched in chunks: no heap and no message holds all of it. */
  final case class Kept(handle: Long, length: Long) extends Parcel

  val Route: String = "parcels"
  val MostEnclosed: Int = 256 << 10

  /** Well under the least value of `spark.rpc.message.maxSize`, 1 MiB. */
  private val ChunkBytes = 768 << 10

  private final case class Read(handle: Long, offset: Long)

  /** Takes over `bytes`. A parcel that is kept can be opened until `scope` frees them. */
  def apply(bytes: Long, scope: Scope, mostEnclosed: Int = MostEnclosed): Parcel = {
    val length = Library.get.countBytes(scope.own(bytes))
    if (length > mostEnclosed) Kept(bytes, length)
    else
      try Enclosed(Library.get.readBytes(bytes, 0, mostEnclosed))
      finally scope.free(bytes)
  }

  def discard(parcel: Parcel, scope: Scope): Unit = parcel match {
    case Kept(handle, _) => scope.free(handle)
    case Enclosed(_) =>
  }

  /** Lends `use` a handle to a copy of the bytes. */
  def open[T](parcel: Parcel, sender: => Endpoint, timeout: FiniteDuration)(use: Long => T): T = {
    val library = Library.get
    parcel match {
      case Enclosed(content) =>
        Scope.using(library.newBytes(content.length.toLong)) { bytes =>
          library.appendBytes(bytes, content)
          use(bytes)
        }
      case Kept(handle, length) =>
        Scope.using(library.newBytes(length)) { bytes =>
          for (offset <- 0L until length by ChunkBytes.toLong) {
            val chunk =
              Mailbox.get.askAndWait[Array[Byte]](sender, Route, Read(handle, offset), timeout)
            library.appendBytes(bytes, chunk.getOrElse(throw new Withdrawn))
          }
          use(bytes)
        }
    }
  }

  final class Withdrawn extends Setback("a plan or an answer was withdrawn before it was read")

  object Server extends Mailbox.Recipient {
    override def receive(message: Any, sender: Endpoint): Option[Any] = message match {
      case Read(handle, offset) => Try(Library.get.readBytes(handle, offset, ChunkBytes)).toOption
      case _ => None
    }

    override def close(): Unit = ()
  }
}
