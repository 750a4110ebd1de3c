package firesteel.jni

import java.net.InetAddress
import java.nio.ByteBuffer
import java.security.SecureRandom

import scala.concurrent.duration.FiniteDuration

/** Holds a rank's connections and UCX's buffer. Only the thread that opened it may use it. */
private[firesteel] final class Link private (val handle: Long, memory: Option[ByteBuffer])
    extends AutoCloseable {
  private val owner = Thread.currentThread
  private var closed = false

  /** Returns what the other ranks need to reach this one. */
  def address: Array[Byte] = Library.get.linkAddress(handle)

  /** Returns the name of the transport, once this rank's partners have answered. */
  def connect(rank: Int, addresses: Array[Array[Byte]], cancel: Long): String =
    Library.get.connectLink(handle, rank, addresses, cancel)

  /** Waits until the partners need nothing more from this rank. */
  def finish(): Unit = Library.get.finishLink(handle)

  override def close(): Unit = {
    // No other thread can stop UCX, which would go on using a buffer that the next link gets.
    if (Thread.currentThread ne owner) {
      throw new IllegalStateException(s"only thread ${owner.getName} can close this link")
    }
    if (!closed) {
      closed = true
      Library.get.cleanup(handle)
      memory.foreach(Link.buffers.giveBack)
    }
  }
}

private[firesteel] object Link {
  val TokenBytes: Int = 16
  private val random = new SecureRandom

  /** The size must equal `MEMORY_BYTES` in native/collective. */
  private val buffers = new DirectBuffers(260 << 10)

  def newToken(): Array[Byte] = {
    val token = new Array[Byte](TokenBytes)
    random.nextBytes(token)
    token
  }

  /** Only ranks with the same `token` and `attempt` can connect; `timeout` bounds their silence. */
  def open(
      transport: Transport,
      host: String,
      token: Array[Byte],
      attempt: Int,
      timeout: FiniteDuration
  ): Link = {
    val library = Library.get
    val address = InetAddress.getByName(host).getHostAddress
    transport match {
      case ucx: UcxChoice =>
        val bundle = ucx.bundle
        val memory = buffers.take()
        val handle = library.openLink(
          bundle.orNull,
          address,
          ucx.transports.orNull,
          ucx.devices.orNull,
          ucx.reach.id,
          token,
          attempt,
          timeout.toMillis,
          memory
        )
        new Link(handle, Some(memory))
      case TlsChoice(ports) =>
        val (first, last) = ports.fold((0, 0))(it => (it.head, it.last))
        new Link(library.openTlsLink(address, first, last, token, attempt, timeout.toMillis), None)
    }
  }
}
