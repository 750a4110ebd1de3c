package firesteel.jni

import java.nio.file.Files

/** Carries the messages between ranks. `name` is its value of `spark.firesteel.exchange`. */
private[firesteel] sealed abstract class Transport(val name: String, val title: String)
    extends Serializable

/** Limits UCX to shared memory, RDMA or TCP, as in native/collective. Only `Tcp` is open to anyone. */
private[firesteel] object Reach extends Enumeration {
  val Host, Rdma, Tcp = Value
}

/** Says which UCX to load and what it may use, in the syntax of `UCX_TLS` and `UCX_NET_DEVICES`. */
private[firesteel] final case class UcxChoice(
    bundled: Boolean,
    transports: Option[String],
    devices: Option[String],
    reach: Reach.Value = Reach.Host
) extends Transport("ucx", "UCX") {

  /** Tells whether the user has left all of UCX's settings alone. */
  def isDefault: Boolean = bundled && transports.isEmpty && devices.isEmpty

  /** Returns the bundled UCX's directory, or `None` for the system's. aarch64 has no bundle. */
  def bundle: Option[String] =
    Some(NativeLoader.load()).filter(bundled && Files.isDirectory(_)).map(_.toString)
}

/** Sends messages over TLS and TCP. A rank listens on one of `ports`, or on any if that is empty. */
private[firesteel] final case class TlsChoice(ports: Option[Range]) extends Transport("tls", "TLS")
