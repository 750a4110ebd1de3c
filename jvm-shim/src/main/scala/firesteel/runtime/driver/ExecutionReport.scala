package firesteel.runtime.driver

import java.util.Locale

/** Says how a fit ran. `exchange` is "none" for one rank, and lists several if the fit changed over. */
private[firesteel] final case class ExecutionReport(
    exchange: String,
    transport: String,
    ranks: Int,
    threads: Int,
    instructionSet: String,
    phaseSeconds: Seq[(String, Double)],
    recoveries: Seq[String],
    workDone: Long,
    workPossible: Long,
    peakBytes: Long,
    spilledBytes: Long,
    fallbackReason: String = ""
) {

  /** Returns the share of brute force's work that pruning spared, or NaN. */
  def skippedShare: Double = (1 - workDone.toDouble / workPossible).max(0)

  override def toString: String = {
    def seconds(value: Double) = "%.3fs".formatLocal(Locale.ROOT, value)
    val times = ("time" -> phaseSeconds.map(_._2).sum) +: phaseSeconds
    s"exchange=$exchange transport=$transport ranks=$ranks threads=$threads isa=$instructionSet " +
      times.map { case (name, time) => s"$name=${seconds(time)} " }.mkString +
      s"recoveries=${recoveries.length} spilled=$spilledBytes"
  }
}

private[firesteel] object ExecutionReport {

  /** Returns the report of a fit that stock MLlib ran. */
  def ofMllib(reason: String): ExecutionReport =
    ExecutionReport("mllib", "spark", 0, 0, "", Nil, Nil, 0, 0, 0, 0, reason)
}
