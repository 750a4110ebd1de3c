package firesteel.runtime.conf

import java.util.Locale

import scala.collection.concurrent.TrieMap
import scala.collection.mutable
import scala.concurrent.duration._

import org.apache.commons.text.similarity.LevenshteinDistance
import org.apache.spark.{SparkConf, SparkContext}
import org.apache.spark.sql.SparkSession

import firesteel.Logging.Log
import firesteel.jni.{Reach, Site, TlsChoice, Transport, UcxChoice}

/** Holds the `spark.firesteel.*` settings of one fit. `None` leaves the choice to Firesteel. */
private[firesteel] final case class Settings(
    strict: Boolean,
    exchange: Option[String],
    memory: Option[Long],
    instructionSet: Option[String],
    timeout: FiniteDuration,
    slotWait: FiniteDuration,
    checkpointInterval: FiniteDuration,
    maxRetries: Int,
    logLevel: String,
    describeJobs: Boolean,
    ucx: UcxChoice,
    tls: TlsChoice,
    connectTimeout: FiniteDuration,
    recall: Double,
    blockSize: Option[Long]
) {

  /**
   * Returns the UCX for ranks at `sites`, or why they get none. UCX may use TCP, or run on a
   * cluster that protects its traffic, only if the user names it as the exchange.
   */
  def ucxFor(spark: SparkSettings, sites: Seq[Site]): Either[String, UcxChoice] = {
    // Only the bundled UCX is set up to find a dead peer over shared memory.
    def sharesMemory =
      ucx.bundled && sites.forall(it => it.hasBundledUcx && it.host == sites.head.host)
    (exchange, spark.networkProtection) match {
      case (Some("ucx"), _) => Right(ucx.copy(reach = Reach.Tcp))
      case (Some(_), _) => Left("spark.firesteel.exchange says so")
      case (None, Some(protection)) => Left(s"Spark $protection and UCX does not")
      case _ if sharesMemory => Right(ucx.copy(reach = Reach.Host))
      case _ if sites.forall(_.hasRdma) => Right(ucx.copy(reach = Reach.Rdma))
      case _ => Left("UCX would have neither shared memory nor RDMA between these executors")
    }
  }

  /** Lists what may carry an all-reduce between `sites`, best first. */
  def transports(spark: SparkSettings, sites: Seq[Site]): List[Transport] = {
    val allowed: List[Transport] = ucxFor(spark, sites).toOption.toList :+ tls
    allowed.filter(transport => exchange.forall(_ == transport.name))
  }
}

private[firesteel] object Settings {
  import Values._

  private val Prefix = "spark.firesteel."
  private val declared = mutable.Buffer.empty[Key[_]]

  private def key[T](name: String, default: String, values: Values[T])(doc: String): Key[T] = {
    val key = Key(Prefix + name, default, values, doc)
    declared += key
    key
  }

  private val Enabled = key("enabled", "true", flag)(
    "Set it to false to leave every step to MLlib, even under the Java agent."
  )
  private val Strict = key("strict", "false", flag)(
    "Set it to true to fail a step that Firesteel cannot run, rather than fall back to MLlib."
  )
  private val Exchange = key("exchange", "auto", orAuto(oneOf("ucx", "tls", "driver")))(
    "How executors add up their partial results. If you name one, the fit fails rather than use another."
  )
  private val Memory = key("memory", "auto", orAuto(size))(
    "How much memory each executor may use outside its heap. Rows beyond it spill to disk."
  )
  private val InstructionSet =
    key("instructionSet", "auto", orAuto(oneOf("avx512", "avx2", "neon", "portable")))(
      "Which CPU instructions compute distances. All give the same bits, and `auto` takes the fastest."
    )
  private val Timeout = key("timeout", "auto", orAuto(time))(
    "An executor that does not answer for this long is replaced. `auto` is `spark.network.timeout`."
  )
  private val SlotWait = key("slotWait", "2s", time)(
    "How long a fit waits for a free task slot on every executor, which it needs to use UCX or TLS."
  )
  private val CheckpointInterval = key("checkpointInterval", "1s", time)(
    "How often a fit sends the driver a state to resume from, if that takes under 5% of its time."
  )
  private val MaxRetries = key("maxRetries", "4", count)(
    "How many times a fit or search may recover from a failed executor, a broken link or changed input."
  )
  private val LogLevel =
    key("logLevel", "warn", oneOf("off", "error", "warn", "info", "debug", "trace"))(
      "Which native log lines reach the executor's standard error."
    )
  private val DescribeJobs = key("describeJobs", "false", flag)(
    "Show each fit's phase, iteration and cost in the Spark UI's job descriptions."
  )
  private val UcxLibrary = key("ucx.library", "bundled", oneOf("bundled", "system"))(
    "Whether to use the UCX in the jar or the host's own. aarch64 always uses the host's."
  )
  private val UcxTransports = key("ucx.transports", "auto", orAuto(list))(
    "The transports that UCX may use, as in `UCX_TLS`. TCP also needs `exchange=ucx`."
  )
  private val UcxDevices = key("ucx.devices", "auto", orAuto(list))(
    "The devices that UCX may use, as in `UCX_NET_DEVICES`."
  )
  private val UcxConnectTimeout = key("ucx.connectTimeout", "10s", time)(
    "How long executors try to reach each other before the fit gives up on UCX or TLS."
  )
  private val TlsPorts = key("tls.ports", "auto", orAuto(ports))(
    "The ports on which executors may listen for each other's TLS connections."
  )
  private val Recall = key("neighbors.recall", "0.95", share)(
    "The share of the exact answer that `APPROX NEAREST` must find."
  )
  private val BlockSize = key("neighbors.blockSize", "auto", orAuto(size))(
    "How much of the heap one task of a join fills with left rows. `auto` is 3/4 of its share of what Spark leaves unmanaged, up to 256m, or 2g with cells."
  )
  private val StepEnabled = Step.All.map { step =>
    step -> key(s"${step.key}.enabled", "true", flag)(
      s"Set it to false to leave ${step.api} to ${if (step == Step.Neighbors) "Spark" else "MLlib"}."
    )
  }.toMap

  private[runtime] val Keys: Seq[Key[_]] = declared.toList

  /**
   * Returns the settings for a call of the RDD API. It makes no session, since the job's own
   * `getOrCreate` would later get that one.
   */
  def confOf(context: SparkContext): Map[String, String] =
    SparkSession.getActiveSession
      .orElse(SparkSession.getDefaultSession)
      .filter(_.sparkContext eq context)
      .fold(context.getConf.getAll.toMap)(_.conf.getAll)

  /** Returns the key that switches `step` off, if any. A bad value of another key does not disturb it. */
  def disabledBy(step: Step, conf: Map[String, String]): Option[String] =
    Seq(Enabled, StepEnabled(step)).find(!_(conf)).map(_.name)

  def from(conf: Map[String, String]): Settings = {
    // These are read only to check them, since the doctor must report a bad value of any key.
    (Enabled :: StepEnabled.values.toList).foreach(_(conf))
    unknownKeys(conf).filter(reported.put(_, ()).isEmpty).foreach(warning => Log.warn(warning))
    def sparkTimeout = {
      val own = conf.filter(_._1 == "spark.network.timeout")
      new SparkSettings(new SparkConf(loadDefaults = false).setAll(own)).networkTimeoutSeconds
    }
    Settings(
      strict = Strict(conf),
      exchange = Exchange(conf),
      memory = Memory(conf),
      instructionSet = InstructionSet(conf),
      timeout = Timeout(conf).getOrElse(sparkTimeout.min(Longest.toSeconds).seconds),
      slotWait = SlotWait(conf),
      checkpointInterval = CheckpointInterval(conf),
      maxRetries = MaxRetries(conf),
      logLevel = LogLevel(conf),
      describeJobs = DescribeJobs(conf),
      ucx = UcxChoice(UcxLibrary(conf) == "bundled", UcxTransports(conf), UcxDevices(conf)),
      tls = TlsChoice(TlsPorts(conf)),
      connectTimeout = UcxConnectTimeout(conf),
      recall = Recall(conf),
      blockSize = BlockSize(conf)
    )
  }

  private val reported = TrieMap.empty[String, Unit]

  /** Returns a warning for each key that looks like ours and is not. */
  def unknownKeys(conf: Map[String, String]): Seq[String] = {
    def distance(a: String, b: String): Int = LevenshteinDistance.getDefaultInstance
      .apply(a.toLowerCase(Locale.ROOT), b.toLowerCase(Locale.ROOT))
    val names = Keys.map(_.name)
    conf.keys.toList
      .filter(name => distance(name.take(Prefix.length), Prefix) <= 2 && !names.contains(name))
      .map(name =>
        s"Ignoring $name: no such setting. Did you mean ${names.minBy(distance(name, _))}?"
      )
  }
}
