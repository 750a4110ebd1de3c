package firesteel.runtime.rpc

import java.nio.ByteBuffer
import java.util.UUID
import java.util.concurrent.CancellationException

import scala.collection.concurrent.TrieMap
import scala.concurrent.{ExecutionContext, Future}
import scala.concurrent.duration.{Duration, FiniteDuration}

import org.apache.spark.SparkEnv
import org.apache.spark.firesteelbridge.CoreBridge
import org.apache.spark.firesteelbridge.CoreBridge.Endpoint
import org.apache.spark.network.util.JavaUtils
import org.apache.spark.serializer.JavaSerializer

/** Carries this process's messages over Spark's RPC. A message's route selects its recipient. */
private[runtime] final class Mailbox private (val env: SparkEnv) {
  import Mailbox._

  /** The name must be unique, because each class loader that has this jar has a mailbox. */
  val name: String = s"firesteel-${UUID.randomUUID}"

  private val routes = TrieMap.empty[String, Recipient]
  private val drivers = TrieMap.empty[String, Endpoint]
  private val serializer = new JavaSerializer(env.conf)
  @volatile private var isStopped = false

  private val self = CoreBridge.listen(env, name, () => stop()) { (bytes, sender) =>
    val (route, message) = decode[(String, Any)](bytes)
    encode(routes.get(route).flatMap(_.receive(message, sender)))
  }

  def open(route: String, recipient: Recipient): Unit = routes(route) = recipient
  def recipient(route: String): Option[Recipient] = routes.get(route)
  def close(route: String): Unit = routes -= route

  /** Finds the driver's mailbox that has this name. */
  def onDriver(mailbox: String): Endpoint =
    if (mailbox == name) self
    else drivers.getOrElseUpdate(mailbox, CoreBridge.findOnDriver(env, mailbox))

  def tell(to: Endpoint, route: String, message: Any): Unit =
    to.tell(encode((route, message)), self)

  /** The reply is `None` if the route has closed. */
  def ask[T](
      to: Endpoint,
      route: String,
      message: Any,
      timeout: FiniteDuration
  ): Future[Option[T]] =
    to.ask(encode((route, message)), self, timeout).map(decode[Option[T]])(SameThread)

  def askAndWait[T](
      to: Endpoint,
      route: String,
      message: Any,
      timeout: FiniteDuration
  ): Option[T] = {
    val reply = ask[T](to, route, message, timeout)
    Waiting.until(reply, Duration.Inf)(isStopped)
    reply.value.getOrElse(throw new CancellationException("Spark has stopped")).get
  }

  /** Task results use this too, so that Kryo never asks for our classes to be registered. */
  def encode(value: Any): Array[Byte] =
    JavaUtils.bufferToArray(serializer.newInstance().serialize(value))

  def decode[T](bytes: Array[Byte]): T = serializer
    .newInstance()
    .deserialize[Any](ByteBuffer.wrap(bytes), getClass.getClassLoader)
    .asInstanceOf[T]

  private def stop(): Unit = {
    isStopped = true
    routes.values.foreach(_.close())
  }
}

private[runtime] object Mailbox {

  /** Gets messages on the mailbox's only thread, so it must not wait. It closes when Spark stops. */
  trait Recipient extends AutoCloseable {
    def receive(message: Any, sender: Endpoint): Option[Any]
  }

  val SameThread: ExecutionContext = ExecutionContext.fromExecutor(_.run())

  private var current: Option[Mailbox] = None

  def get: Mailbox = synchronized {
    val env = SparkEnv.get
    if (!current.exists(_.env eq env)) current = Some(new Mailbox(env))
    current.get
  }
}
