package firesteel.doctor

import java.util.Locale
import java.util.concurrent.Executors

import scala.collection.mutable
import scala.concurrent.duration.Duration
import scala.concurrent.{Await, ExecutionContext, Future}
import scala.util.control.NonFatal

import org.apache.spark.SparkEnv
import org.apache.spark.firesteelbridge.CoreBridge

import firesteel.doctor.Findings.{fact, problem, problemIf}
import firesteel.jni.{DoctorLibrary, Library, Link, Reach, Scope, TlsChoice, Transport, UcxChoice}
import firesteel.runtime.conf.Settings

/**
 * Runs this executor's rank in the doctor's all-reduce. It has a thread of its own that outlives
 * the tasks that steer it, so the ranks need not hold task slots at the same time. Spark may repeat
 * a task, so calling a method twice does no harm.
 */
private[doctor] object LinkCheck {

  /** `address` is this rank's, or empty if the transport cannot start. */
  final case class Opened(findings: Findings, address: Option[Array[Byte]])
  final case class Peer(executor: String, address: Array[Byte])

  private val Trials =
    Seq(("8 KiB", 8 << 10, 200), ("256 KiB", 256 << 10, 20), ("8 MiB", 8 << 20, 3))
  private val OrUseDriver = "Or set spark.firesteel.exchange to driver."

  private val owner = ExecutionContext.fromExecutor(Executors.newSingleThreadExecutor { work =>
    val thread = new Thread(work, "firesteel-doctor")
    thread.setDaemon(true)
    thread
  })

  private var link: Option[Link] = None
  private val opening = mutable.Map.empty[Transport, Future[Opened]]
  private var timing: Option[Future[Findings]] = None

  /** Opens a link over `transport`, and closes that of any earlier one. */
  def open(settings: Settings, transport: Transport, token: Array[Byte]): Opened = synchronized {
    def start = Future(openNow(settings, transport, token))(owner)
    Await.result(opening.getOrElseUpdate(transport, start), Duration.Inf)
  }

  /** Starts connecting and timing. */
  def start(ranks: Vector[Peer]): Unit = synchronized {
    if (timing.isEmpty) timing = Some(Future(link.fold(Findings())(time(_, ranks)))(owner))
  }

  /** Waits for the timing, which the link's own time-out keeps from hanging. */
  def result(): Findings = synchronized(timing).fold(Findings())(Await.result(_, Duration.Inf))

  private def openNow(settings: Settings, transport: Transport, token: Array[Byte]): Opened =
    try {
      link.foreach(_.close())
      link = None
      val opened =
        Link.open(transport, CoreBridge.host(SparkEnv.get), token, 0, settings.connectTimeout)
      link = Some(opened)
      val findings = transport match {
        case ucx: UcxChoice =>
          val version = DoctorLibrary.get.ucxVersion(ucx.bundle.orNull)
          val source = if (ucx.bundle.isEmpty) "the system's" else "bundled"
          fact("UCX", s"$version, $source") ++ transports(opened, ucx)
        case _: TlsChoice => Findings()
      }
      Opened(findings, Some(opened.address))
    } catch {
      // On aarch64 it is normal to have no UCX.
      case NonFatal(error) if isOptional(transport) =>
        Opened(fact("UCX", s"none, since ${error.getMessage}"), None)
      case NonFatal(error) => Opened(problem(error.getMessage, cure(error.getMessage)), None)
    }

  private def isOptional(transport: Transport): Boolean = transport match {
    case ucx: UcxChoice => ucx.reach != Reach.Tcp && ucx.isDefault && ucx.bundle.isEmpty
    case _ => false
  }

  private def transports(link: Link, ucx: UcxChoice): Findings = {
    def items(lines: String) = lines.split("\n").filter(_.nonEmpty).toVector
    val resources = items(DoctorLibrary.get.linkResources(link.handle))
    val warnings = items(DoctorLibrary.get.linkWarnings(link.handle))
    val (usedPorts, unusedPorts) =
      items(Library.get.rdmaPorts()).partition(port => resources.exists(_.endsWith(s"/$port")))
    // The library refuses a link that needs RDMA and lacks it. One that may use TCP is only slower.
    val isRdmaExpected = ucx.reach == Reach.Tcp && ucx.transports.isEmpty && ucx.devices.isEmpty
    fact("transports", resources.mkString(", ")) ++
      Findings.all(warnings.map(warning => problem(warning, cure(warning))): _*) ++
      problemIf(usedPorts.isEmpty && unusedPorts.nonEmpty && isRdmaExpected)(
        s"UCX does not use the RDMA ports ${unusedPorts.mkString(", ")}",
        cure("does not use the RDMA ports")
      ) ++
      problemIf(usedPorts.nonEmpty && ProcessChecks.lockedMemory != "unlimited")(
        s"RDMA may lock only ${ProcessChecks.lockedMemory} bytes",
        cure("without RDMA")
      )
  }

  private def time(link: Link, ranks: Vector[Peer]): Findings =
    try
      Scope.using(Library.get.newCancel()) { cancel =>
        val rank = ranks.indexWhere(_.executor == SparkEnv.get.executorId)
        val name = link.connect(rank, ranks.map(_.address).toArray, cancel)
        val times = Trials.map { case (size, bytes, calls) =>
          val seconds = DoctorLibrary.get.timeAllReduce(link.handle, bytes, calls)
          "%s in %.3f ms".formatLocal(Locale.ROOT, size, seconds * 1000)
        }
        link.finish()
        fact("all-reduce", s"${ranks.length} ranks over $name: ${times.mkString(", ")}")
      }
    catch {
      case NonFatal(error) =>
        val what = """rank (\d+)""".r.replaceAllIn(
          String.valueOf(error.getMessage),
          found => s"executor ${ranks(found.group(1).toInt).executor}"
        )
        problem(s"the all-reduce failed: $what", cure(what))
    } finally link.close()

  private def cure(message: String): String = {
    val cures = Seq(
      "file descriptors" -> "Raise the executors' limit on open files (ulimit -n).",
      "does not use the RDMA ports" -> ("The bundled UCX needs a very recent rdma-core. Install " +
        "the host's own UCX and set spark.firesteel.ucx.library to system, or set the exchange to tls."),
      "without TCP" -> "Leave spark.firesteel.ucx.transports and .devices at auto.",
      "listens only on the first address" -> "Leave spark.firesteel.exchange at auto.",
      "without shared memory" -> "Give /dev/shm 64 MiB of free space (docker run --shm-size).",
      "without RDMA" -> "Let executors lock memory without limit (ulimit -l unlimited).",
      "is from UCX" -> "Set spark.firesteel.ucx.library to bundled, or install one UCX everywhere.",
      "UCX cannot be used" -> "Put UCX 1.13 or later on the executors' library path, or set spark.firesteel.exchange to tls.",
      "cannot listen on" -> s"Name more ports in spark.firesteel.tls.ports, if they are in use. $OrUseDriver",
      "no network interface" -> "Name the interface in spark.firesteel.ucx.devices.",
      "not available" ->
        "Set spark.firesteel.ucx.transports and .devices to ones that this host has, or to auto."
    )
    cures.collectFirst { case (sign, cure) if message.contains(sign) => cure }.getOrElse {
      "Let executors reach each other on any TCP port, or on those of " +
        s"spark.firesteel.tls.ports (with exchange=ucx, UCX_TCP_PORT_RANGE). $OrUseDriver"
    }
  }
}
