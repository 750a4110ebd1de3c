package firesteel.ml.clustering.profile

import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.types.StructField

/**
 * Holds the figures of a profile. Its sequences of clusters have one entry for each centre.
 *
 * @param ownFields the columns of the `typical` rows
 */
private[clustering] final class Profile private (
    val predictionCol: String,
    val ownFields: Seq[StructField],
    val sizes: IndexedSeq[Long],
    val spreads: IndexedSeq[Double],
    val typical: IndexedSeq[Seq[TypicalRow]],
    val measures: IndexedSeq[Measure],
    val skippedColumns: Seq[String]
) {
  import Profile._

  val numRows: Long = sizes.sum

  /** These clusters have rows. */
  val filled: IndexedSeq[Int] = sizes.indices.filter(sizes(_) > 0)

  private val sortedSizes = filled.map(sizes).sorted

  def minSize: Long = sortedSizes.head
  def maxSize: Long = sortedSizes.last
  def medianSize: Double = (sortedSizes((filled.size - 1) / 2) + sortedSizes(filled.size / 2)) / 2.0
  def numSingletons: Int = sizes.count(_ == 1)
  def numEmpty: Int = sizes.size - filled.size
  def share(cluster: Int): Double = sizes(cluster).toDouble / numRows
  def imbalance: Double = sizes.size * filled.map(it => share(it) * share(it)).sum

  /** These are the indices of the measures that set each cluster apart, at most one for each column. */
  val distinctive: IndexedSeq[Seq[Int]] = sizes.indices.map { cluster =>
    val strengths = measures.map(strength(_, cluster)).toArray
    // A small cluster differs from the table by chance, so it must do so by several standard
    // errors. A small table could never show that many, and is asked for fewer.
    val errors = StandardErrors.min(math.sqrt(numRows.toDouble) / StandardErrors)
    val least = LeastDifference.max(errors / math.sqrt(sizes(cluster).toDouble))
    val strong = measures.indices.filter(strengths(_) >= least)
    val seen = scala.collection.mutable.Set.empty[String]
    val ranked = strong.sortWith(strengths(_) > strengths(_)).iterator
    ranked.filter(at => seen.add(measures(at).column)).take(MostDistinctive).toList
  }

  def description(cluster: Int): String = distinctive(cluster)
    .take(MostDescribed)
    .map(measures)
    .map { it =>
      val name = it.column + it.category.fold("")(value => s" = $value:")
      s"$name ${it.format(it.means(cluster))} (overall ${it.format(it.overallMean)})"
    }
    .mkString("; ")

  /** Returns the measures of a cluster's commonest categories in `column`, commonest first. */
  def commonest(cluster: Int, column: String): Seq[Measure] = measures
    .filter(it => it.column == column && it.category.nonEmpty && it.means(cluster) > 0)
    .sortWith(_.means(cluster) > _.means(cluster))
    .take(Measure.Commonest)
}

private[clustering] object Profile {

  /** A difference of fewer standard deviations than this would not be noticed among the rows. */
  private val LeastDifference = 0.25
  private val StandardErrors = 3.0

  /** A share must also be this much higher, or a few rows of a rare category would stand out. */
  private val LeastGapInShare = 0.05
  private val MostDistinctive = 5
  private val MostDescribed = 3

  /**
   * @param prepared the rows as `model` takes them
   * @param ownNames the names of the columns that they had before they were prepared
   * @param wanted the columns to describe, if not the table's own
   */
  def of(
      model: Clusterer,
      prepared: DataFrame,
      ownNames: Set[String],
      wanted: Option[Seq[String]]
  ): Profile = {
    require(
      !prepared.isStreaming,
      "A stream has no profile. Use foreachBatch for one of each batch."
    )
    val rows = prepared.drop(model.outputCols: _*)
    val all = DescribedColumn.allOf(rows.schema)
    val own = all.filter(column => ownNames(column.name))
    val described = wanted.fold(DescribedColumn.byDefault(own, model)) { names =>
      names.map(DescribedColumn.named(all, _)).distinct
    }
    val tallies = Tallies.of(model, rows, own, described)
    require(tallies.overall.rows > 0, "A profile needs rows, but the dataset has none.")
    val measures = described.map(Measure.of(_, tallies))
    new Profile(
      model.predictionCol,
      own.map(_.field),
      tallies.clusters.map(_.rows),
      tallies.clusters.map(tally => math.sqrt(tally.squaredDistance.mean(0))),
      tallies.clusters.map(_.typical),
      measures.flatten.toVector,
      described.zip(measures).collect { case (column, its) if its.isEmpty => column.name }
    )
  }

  /** A category counts where the cluster has more of it, which says more than what it lacks. */
  private def strength(measure: Measure, cluster: Int): Double =
    if (measure.category.isEmpty) measure.difference(cluster).abs
    else if (measure.means(cluster) - measure.overallMean < LeastGapInShare) 0
    else measure.difference(cluster)
}
