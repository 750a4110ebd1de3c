package firesteel.ml.clustering

import org.apache.spark.ml.Transformer
import org.apache.spark.sql.{DataFrame, Dataset, SparkSession}

import firesteel.NeedsItsSpark
import firesteel.ml.clustering.profile._
import firesteel.runtime.conf.Settings
import firesteel.runtime.driver.Heartbeats

/**
 * Describes each cluster in the table's own columns and units. `toString` gives it as text, and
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

  /** Returns each cluster's root mean square distance to its centre, in the model's features. */
  def spreads: Array[Double] = profile.spreads.toArray

  /** Names up to five columns that set each cluster apart, strongest first. */
  def distinctiveColumns: Array[Array[String]] =
    profile.distinctive.map(_.map(profile.measures(_).column).toArray).toArray

  /** Describes each cluster by its three most distinctive columns, or is empty if none stands out. */
  def descriptions: Array[String] = clusters.map(profile.description)

  /** Returns a cluster's three commonest values in a column of strings or booleans, commonest first. */
  def commonestCategories(cluster: Int, column: String): Array[String] = {
    require(
      profile.measures.exists(it => it.column == column && it.category.nonEmpty),
      s"The profile has no categories for column $column"
    )
    profile.commonest(cluster, column).flatMap(_.category).toArray
  }

  /** Names each measure's column. A column of categories has a measure for each common one. */
  def columns: Array[String] = profile.measures.map(_.column).toArray

  /** Names each measure's category, or has null for a measure that is no category. */
  def categories: Array[String] = profile.measures.map(_.category.orNull).toArray

  /** Returns `number`, `date` (days since 1970) or `category` (a share) for each measure. */
  def kinds: Array[String] = profile.measures.map(_.kind.name).toArray

  def overallMeans: Array[Double] = profile.measures.map(_.overallMean).toArray
  def overallStddevs: Array[Double] = profile.measures.map(_.overallStddev).toArray

  /** Null, NaN and infinite values are left out. */
  def means: Array[Array[Double]] = matrix(_.means(_))

  /** These are population standard deviations. */
  def stddevs: Array[Array[Double]] = matrix(_.stddevs(_))

  /** Says how far each mean lies from the whole table's, in the table's standard deviations. */
  def differences: Array[Array[Double]] = matrix(_.difference(_))

  /** Names the columns that have too many different values to describe, or a type that has no mean. */
  def skippedColumns: Array[String] = profile.skippedColumns.toArray

  /** This leaves out empty clusters, as do `medianSize` and `maxSize`. */
  def minSize: Long = profile.minSize
  def medianSize: Double = profile.medianSize
  def maxSize: Long = profile.maxSize
  def numSingletons: Int = profile.numSingletons
  def numEmpty: Int = profile.numEmpty

  /** Returns k times the sum of squared shares: 1 for equal sizes, k if one cluster has all rows. */
  def imbalance: Double = profile.imbalance

  /**
   * Returns a row for each cluster and measure, with the columns `cluster`, `size`, `share`,
   * `spread`, `column`, `category`, `mean`, `overallMean`, `stddev`, `difference` and
   * `distinctive`.
   */
  def toDF(): DataFrame = ProfileFrames.measures(spark, profile)

  /** Returns the three rows nearest to each centre, with their prediction and `distance`. */
  def typicalRows(): DataFrame = ProfileFrames.typicalRows(spark, profile)

  /** Returns an HTML fragment that needs no script, style sheet or network. */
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

  /** Python runs a pipeline's earlier stages itself, and then calls this. `columns` may be null. */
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
