package firesteel.ml.clustering

import org.apache.spark.ml.Transformer
import org.apache.spark.sql.{DataFrame, Dataset, SparkSession}

import firesteel.NeedsItsSpark
import firesteel.ml.clustering.profile._
import firesteel.runtime.conf.Settings
import firesteel.runtime.driver.Heartbeats

/**
 * What each cluster is like, in the table's own columns and units. `toString` gives it as text, and
 * `toHtml` for a notebook.
 *
 * Arrays of clusters have an entry for each centre, and one without rows has size 0 and NaN. A
 * ''measure'' is a number, a date, an element of a vector or one category of a column. [[means]],
 * [[stddevs]] and [[differences]] are indexed by cluster, and then by measure.
 *
 * Sizes and shares count rows. All else is weighted, if the dataset has the model's weight column.
 */
final class ClusterProfile private (spark: SparkSession, profile: Profile) {
  def numRows: Long = profile.numRows
  def sizes: Array[Long] = profile.sizes.toArray
  def shares: Array[Double] = clusters.map(profile.share)

  /** The root mean square distance of each cluster's rows to its centre, in the model's features. */
  def spreads: Array[Double] = profile.spreads.toArray

  /** For each cluster, up to five columns that set it apart, strongest first. */
  def distinctiveColumns: Array[Array[String]] =
    profile.distinctive.map(_.map(profile.measures(_).column).toArray).toArray

  /** For each cluster, the first three of those in words. It is empty if nothing stands out. */
  def descriptions: Array[String] = clusters.map(profile.description)

  /** Up to three values of a column of strings or booleans, commonest first. */
  def commonestCategories(cluster: Int, column: String): Array[String] = {
    require(
      profile.measures.exists(it => it.column == column && it.category.nonEmpty),
      s"The profile has no categories for column $column"
    )
    profile.commonest(cluster, column).flatMap(_.category).toArray
  }

  /** Each measure's column. A column of categories has one for any cluster's three commonest. */
  def columns: Array[String] = profile.measures.map(_.column).toArray

  /** Each measure's category, or null. */
  def categories: Array[String] = profile.measures.map(_.category.orNull).toArray

  /** `number`, `date` for days since 1970, or `category` for a share from 0 to 1. */
  def kinds: Array[String] = profile.measures.map(_.kind.name).toArray

  def overallMeans: Array[Double] = profile.measures.map(_.overallMean).toArray
  def overallStddevs: Array[Double] = profile.measures.map(_.overallStddev).toArray

  /** Null, NaN and infinite values are left out. */
  def means: Array[Array[Double]] = matrix(_.means(_))

  /** The population standard deviations. */
  def stddevs: Array[Array[Double]] = matrix(_.stddevs(_))

  /** How far each mean lies from the whole table's, in the table's standard deviations. */
  def differences: Array[Array[Double]] = matrix(_.difference(_))

  /** The columns with too many different values to describe, or of a type that has no mean. */
  def skippedColumns: Array[String] = profile.skippedColumns.toArray

  /** Of the clusters that have rows, like `medianSize` and `maxSize`. */
  def minSize: Long = profile.minSize
  def medianSize: Double = profile.medianSize
  def maxSize: Long = profile.maxSize
  def numSingletons: Int = profile.numSingletons
  def numEmpty: Int = profile.numEmpty

  /** k times the sum of the squared shares: 1 for equal sizes, and k if one cluster has all rows. */
  def imbalance: Double = profile.imbalance

  /**
   * A row for each cluster and measure: `cluster`, `size`, `share`, `spread`, `column`, `category`,
   * `mean`, `overallMean`, `stddev`, `difference` and `distinctive`.
   */
  def toDF(): DataFrame = ProfileFrames.measures(spark, profile)

  /** Each cluster's three rows nearest to its centre: the prediction, `distance`, and their columns. */
  def typicalRows(): DataFrame = ProfileFrames.typicalRows(spark, profile)

  /** An HTML fragment that needs no script, style sheet or network. */
  def toHtml: String = ProfilePage.of(profile).html

  override def toString: String = ProfilePage.of(profile).text

  private def clusters: Array[Int] = profile.sizes.indices.toArray

  private def matrix(cell: (Measure, Int) => Double): Array[Array[Double]] =
    clusters.map(cluster => profile.measures.map(cell(_, cluster)).toArray)
}

object ClusterProfile extends NeedsItsSpark {

  /**
   * Describes the clusters of `dataset` in its own columns, in one pass.
   *
   * @param model a `KMeansModel`, `BisectingKMeansModel` or `GaussianMixtureModel`, or a
   *   `PipelineModel` with one of them among its stages
   */
  def of(model: Transformer, dataset: Dataset[_]): ClusterProfile =
    ofPart(model, dataset, dataset.columns, null)

  /** Describes only `columns`, which may also be ones that a pipeline makes. */
  def of(model: Transformer, dataset: Dataset[_], columns: Array[String]): ClusterProfile =
    ofPart(model, dataset, dataset.columns, columns)

  /** Python runs a pipeline's earlier stages itself. `columns` may be null. */
  private[firesteel] def ofPart(
      model: Transformer,
      dataset: Dataset[_],
      ownColumns: Array[String],
      columns: Array[String]
  ): ClusterProfile = {
    val (stages, clusterer) = Clusterer.split(model)
    val prepared = stages.foldLeft(dataset.toDF())((rows, stage) => stage.transform(rows))
    val spark = dataset.sparkSession
    val profile = Heartbeats.during(spark.sparkContext, Settings.from(spark.conf.getAll).timeout) {
      _ =>
        Profile.of(clusterer, prepared, ownColumns.toSet, Option(columns).map(_.toList))
    }
    new ClusterProfile(spark, profile)
  }
}
