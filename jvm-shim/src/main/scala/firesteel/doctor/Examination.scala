package firesteel.doctor

import org.apache.spark.{SparkConf, SparkContext}

import firesteel.doctor.Findings.{fact, problem, problemIf}
import firesteel.doctor.LinkCheck.{Opened, Peer}
import firesteel.jni.{Link, Site, Transport}
import firesteel.runtime.conf.{Settings, SparkSettings, TaskSlots}

/** Checks the driver, then each executor alone, and then all executors together. */
private[firesteel] final class Examination(context: SparkContext) {
  import Examination._

  private val conf = context.getConf.getAll.toMap

  def run(): Seq[Section] = {
    val unknown = Settings.unknownKeys(conf).map(problem(_, "Correct or remove the setting."))
    val (findings, executors) = settings match {
      case Left(refusal) => (problem(refusal, "Correct the setting."), Nil)
      case Right(settings) =>
        val (exchange, executors) = examineExecutors(settings)
        val none = problemIf(executors.isEmpty)(
          s"no executor started within ${settings.timeout.toCoarsest}",
          "Ask for no more cores and memory per executor than a worker has free."
        )
        val software = ProcessChecks.software(settings)._1
        (software ++ Routes.of(conf) ++ fact("exchange", exchange) ++ none, executors)
    }
    Section("Driver", findings ++ Findings.all(unknown: _*)) +: executors
  }

  private def settings: Either[String, Settings] =
    try Right(Settings.from(conf))
    catch { case refusal: IllegalArgumentException => Left(refusal.getMessage) }

  /** Returns the exchange that a fit would use, and what was found on each executor. */
  private def examineExecutors(settings: Settings): (String, Seq[Section]) = {
    val executors = ExecutorSet.await(context, settings.timeout)
    val names = executors.hosts.keySet
    val slots = names.toList.map(name => name -> TaskSlots.of(context, name))
    val threads = slots.map { case (name, all) => name -> all.threads(all.count) }.toMap
    val alone = executors.ask(names)(examineAlone(settings, threads, executors.hosts))
    val sites = alone.collect { case (name, (_, Some(site))) => name -> site }
    val (exchange, links) = openLinks(settings, executors, sites)

    val inOrder = names.toVector.sortBy(name => (name.length, name))
    val last = links.lastOption.getOrElse(Map.empty[String, Opened])
    val ranks = inOrder.flatMap(name => last.get(name).flatMap(_.address).map(Peer(name, _)))
    val members = if (ranks.length > 1) ranks.map(_.executor).toSet else Set.empty[String]
    executors.ask(members)(startTiming(ranks))
    val together = executors.ask(members)(_ => LinkCheck.result())

    val silent = problem("it did not answer the doctor", "Look for the cause in its log.")
    exchange -> inOrder.map { name =>
      val opened = Findings.all(links.flatMap(_.get(name)).map(_.findings): _*)
      val timed = if (members(name)) together.getOrElse(name, silent) else Findings()
      Section(
        s"Executor $name on ${executors.hosts(name)}",
        alone.get(name).fold(silent)(_._1) ++ opened ++ timed
      )
    }
  }

  /** Tries the transports as a fit does, until one starts everywhere, and returns each outcome. */
  private def openLinks(
      settings: Settings,
      executors: ExecutorSet,
      sites: Map[String, Site]
  ): (String, List[Map[String, Opened]]) = {
    val spark = new SparkSettings(context.getConf)
    def open(
        transports: List[Transport],
        reason: Option[String]
    ): (String, List[Map[String, Opened]]) = {
      def explained(exchange: String) = exchange + reason.fold("")(", because " + _)
      transports match {
        case Nil => (explained(settings.exchange.getOrElse("driver")), Nil)
        case transport :: others =>
          val opened = executors.ask(sites.keySet)(openLink(settings, transport, Link.newToken()))
          if (opened.values.forall(_.address.nonEmpty)) (explained(transport.name), List(opened))
          else {
            val cannot = Some(s"${transport.title} cannot start")
            val (exchange, later) = open(others, if (settings.exchange.isEmpty) cannot else reason)
            (exchange, opened :: later)
          }
      }
    }
    val places = sites.values.toList
    open(settings.transports(spark, places), settings.ucxFor(spark, places).swap.toOption)
  }
}

// Tasks are made here, where they cannot capture the SparkContext.
private[firesteel] object Examination {

  /** Starts Spark with this JVM's settings, and returns how many problems it has printed. */
  def runAndPrint(): Int = {
    val conf = new SparkConf()
      .setIfMissing("spark.app.name", "Firesteel doctor")
      .setIfMissing("spark.scheduler.minRegisteredResourcesRatio", "1")
    val context = new SparkContext(conf)
    val sections =
      try new Examination(context).run()
      finally context.stop()
    sections.foreach(section => println(section.text))
    sections.map(_.findings.problems.length).sum
  }

  /** An executor has a site only if it has the native library. */
  private def examineAlone(
      settings: Settings,
      threads: Map[String, Int],
      hosts: Map[String, String]
  ): String => (Findings, Option[Site]) = { name =>
    val (software, hasLibrary) = ProcessChecks.software(settings)
    val resources = if (hasLibrary) ProcessChecks.resources(settings, threads(name)) else Findings()
    (software ++ resources, if (hasLibrary) Some(Site.here(hosts(name))) else None)
  }

  private def openLink(
      settings: Settings,
      transport: Transport,
      token: Array[Byte]
  ): String => Opened = _ => LinkCheck.open(settings, transport, token)

  private def startTiming(ranks: Vector[Peer]): String => Unit =
    _ => LinkCheck.start(ranks)
}
