package firesteel.doctor

import org.apache.spark.SPARK_VERSION

import firesteel.SparkLine
import firesteel.agent.Agent
import firesteel.doctor.Findings.{fact, problem, problemIf}
import firesteel.runtime.conf.{Settings, Step}

/** Finds out whether a job with this JVM's options and these settings would use Firesteel, and how. */
private[doctor] object Routes {
  private val Plugin = "firesteel.connect.MLBackend"
  private val Extension = "firesteel.Extensions"

  def of(conf: Map[String, String]): Findings = {
    val (off, on) = Step.All.partition(Settings.disabledBy(_, conf).nonEmpty)
    if (on.isEmpty) {
      val keys = off.flatMap(Settings.disabledBy(_, conf)).distinct.map(key => s"$key is false")
      problem(
        s"no job would use Firesteel, because ${keys.mkString(" and ")}",
        "Remove the setting."
      )
    } else {
      val leftToStock = off.map(_.key).mkString(", ")
      routes(conf) ++ (if (off.isEmpty) Findings() else fact("switched off", leftToStock))
    }
  }

  private def routes(conf: Map[String, String]): Findings = {
    def names(key: String, name: String) = conf.get(key).exists(_.split(',').exists(_.trim == name))
    def route(name: String, isOpen: Boolean, effect: String, without: String) =
      fact(name, if (isOpen) s"yes: $effect" else s"no: $without")
    val isKnown = SparkLine.isKnownSpark
    Findings.all(
      fact("by import", "yes: a job that imports Firesteel's classes uses it"),
      route(
        "by the agent",
        Agent.isRunning && isKnown,
        "an unchanged job uses Firesteel",
        "an unchanged job uses MLlib. `firesteel conf` prints the setting that changes that"
      ),
      route(
        "by Connect",
        names("spark.connect.ml.backend.classes", Plugin),
        "the clients of a Spark Connect server use Firesteel",
        s"spark.connect.ml.backend.classes does not name $Plugin"
      ),
      route(
        "loaded models",
        (Agent.isRunning || names("spark.sql.extensions", Extension)) && isKnown,
        "Firesteel runs their transform",
        s"that needs the agent, a fit in the same session, or spark.sql.extensions=$Extension"
      ),
      problemIf(!isKnown)(
        s"Firesteel does not know Spark $SPARK_VERSION, so it takes over none of MLlib's calls",
        "Upgrade Firesteel."
      )
    )
  }
}
