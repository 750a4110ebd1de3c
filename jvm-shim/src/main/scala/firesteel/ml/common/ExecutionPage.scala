package firesteel.ml.common

import firesteel.ml.common.Formats._
import firesteel.runtime.driver.ExecutionReport

/** Lays out the part of a report that is the same for every algorithm. */
private[ml] object ExecutionPage {

  /** The algorithm's `own` facts stand between those of time and those of memory. */
  def facts(report: ExecutionReport, own: (String, String)*): Seq[(String, String)] =
    if (report.exchange == "mllib") Seq("Trained by" -> "MLlib", "Reason" -> report.fallbackReason)
    else {
      val spilled = report.spilledBytes
      Seq(
        "Time" -> seconds(report.phaseSeconds.map(_._2).sum),
        "Executors" -> count(report.ranks),
        "Threads" -> s"${count(report.threads)}, with the ${report.instructionSet} kernel",
        "Exchange" -> report.exchange,
        "Transport" -> report.transport
      ) ++ own ++ Seq(
        "Peak memory" -> s"${mebibytes(report.peakBytes)} on one executor",
        "Spilled" -> (if (spilled == 0) "nothing" else mebibytes(spilled)),
        "Recoveries" -> (if (report.recoveries.isEmpty) "none"
                         else report.recoveries.mkString("; "))
      )
    }

  def phases(report: ExecutionReport): Page.Table = {
    val rows = report.phaseSeconds.map { case (name, time) => Seq(name, seconds(time)) }
    Page.Table("Phases", Seq("Phase", "Time"), rows, report.phaseSeconds.map(_._2))
  }
}
