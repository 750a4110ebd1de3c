package firesteel.jni

import java.nio.file.Files

/** What carries the messages between ranks. `name` is its value of `spark.firesteel.exchange`. */
private[firesteel] sealed abstract class Transport(val name: String, val title: String)
    extends Serializable

/** How far UCX must reach, as in native/collective. Only `Tcp` opens a port that anyone can use. */
private[firesteel] object Reach extends Enumeration {
  val Host, Rdma, Tcp = Value
}

/** Which UCX to load, and what it may use, in the syntax of `UCX_TLS` and `UCX_NET_DEVICES`. */
private[firesteel] final case class UcxChoice(
    bundled: Boolean,
    transports: Option[String],
    devices: Option[String],
    reach: Reach.Value = Reach.Host
) extends Transport("ucx", "UCX") {

  /** Whether the user has asked for nothing in particular. */
  def isDefault: Boolean = bundled && transports.isEmpty && devices.isEmpty

  /** The directory of the bundled UCX. Empty means the system's, which is all that aarch64 has. */
  def bundle: Option[String] =
    Some(NativeLoader.load()).filter(bundled && Files.isDirectory(_)).map(_.toString)
}

/** Sends messages over TLS and TCP. A rank listens on one of `ports`, or on any if that is empty. */
private[firesteel] final case class TlsChoice(ports: Option[Range]) extends Transport("tls", "TLS")
