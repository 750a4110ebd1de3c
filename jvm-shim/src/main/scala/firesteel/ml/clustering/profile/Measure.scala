package firesteel.ml.clustering.profile

import java.time.{LocalDateTime, ZoneOffset}
import java.time.temporal.ChronoUnit

import firesteel.ml.common.Formats

/** Describes a number, date, vector element or category's share, in all rows and in each cluster. */
private[clustering] final case class Measure(
    column: String,
    category: Option[String],
    kind: Kind,
    overallMean: Double,
    overallStddev: Double,
    means: Array[Double],
    stddevs: Array[Double]
) {

  /** Says how far a cluster's mean lies from the table's, in standard deviations of the table. */
  def difference(cluster: Int): Double = {
    val gap = means(cluster) - overallMean
    if (overallStddev == 0 && !gap.isNaN) 0 else gap / overallStddev
  }

  /** Writes a mean as a number, a date or a percentage. */
  def format(mean: Double): String = kind match {
    case _ if mean.isNaN => "-"
    case Kind.Category => Formats.share(mean)
    case Kind.Date =>
      val time = LocalDateTime.ofEpochSecond((mean * 86400).round, 0, ZoneOffset.UTC)
      if (overallStddev > Measure.DaysWithoutTime) time.toLocalDate.toString
      else time.truncatedTo(ChronoUnit.MINUTES).toString.replace('T', ' ')
    case _ => Formats.mean(mean, overallStddev)
  }
}

private[clustering] object Measure {

  /** Dates that scatter by more days than this are shown without the time of day. */
  private val DaysWithoutTime = 10

  /** This many of each cluster's commonest categories are measured. */
  val Commonest: Int = 3

  /** A column is an identifier if it has more values than this, and under two rows for each. */
  private val FewCategories = 20

  /** Returns the measures of `column`. There are none if it has no values, or too many different ones. */
  private[profile] def of(column: DescribedColumn, tallies: Tallies): Seq[Measure] =
    column.kind.toList.flatMap {
      case Kind.Category => ofCategories(column.name, tallies.categories.indexOf(column), tallies)
      case Kind.Elements =>
        val at = tallies.vectors.indexOf(column)
        for (overall <- tallies.overall.vectors(at).toList; element <- 0 until overall.width)
          yield {
            val name =
              column.elementNames.lift(element).flatten.getOrElse(s"${column.name}[$element]")
            ofMoments(name, Kind.Elements, element, tallies)(_.vectors(at))
          }
      case kind =>
        val at = tallies.scalars.indexOf(column)
        Seq(ofMoments(column.name, kind, at, tallies)(tally => Some(tally.scalars)))
    }

  private def ofMoments(name: String, kind: Kind, at: Int, tallies: Tallies)(
      moments: ClusterTally => Option[Moments]
  ): Measure = {
    def mean(tally: ClusterTally) = moments(tally).fold(Double.NaN)(_.mean(at))
    def stddev(tally: ClusterTally) = moments(tally).fold(Double.NaN)(_.stddev(at))
    val (all, each) = (tallies.overall, tallies.clusters)
    Measure(
      name,
      None,
      kind,
      mean(all),
      stddev(all),
      each.map(mean).toArray,
      each.map(stddev).toArray
    )
  }

  /** Returns a measure for each common category, in the order of their weight in the whole table. */
  private def ofCategories(name: String, at: Int, tallies: Tallies): Seq[Measure] = {
    val (overall, rows) = (tallies.overall.categories(at), tallies.overall.filled(at))
    val labelsRows =
      overall.size == rows || (overall.size > FewCategories && 2 * overall.size > rows)
    if (labelsRows || overall.isEmpty) Nil
    else {
      val ranked = overall.keys.toVector.sortWith { (a, b) =>
        if (overall(a) == overall(b)) a < b else overall(a) > overall(b)
      }
      val rank = ranked.zipWithIndex.toMap
      val weights = tallies.clusters.map(_.categories(at))
      val ordered = weights.map(its => its.keys.toVector.sortBy(rank).sortWith(its(_) > its(_)))
      val totals = weights.zip(ordered).map { case (its, values) => values.map(its).sum }
      val total = ranked.map(overall).sum
      def stddev(share: Double) = math.sqrt(share * (1 - share))
      ranked.filter(ordered.flatMap(_.take(Commonest)).toSet).map { value =>
        val shares =
          Array.tabulate(weights.size)(it => weights(it).getOrElse(value, 0.0) / totals(it))
        val share = overall(value) / total
        Measure(name, Some(value), Kind.Category, share, stddev(share), shares, shares.map(stddev))
      }
    }
  }
}
