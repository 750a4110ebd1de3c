package firesteel.ml

import org.apache.spark.ml.clustering.KMeansModel
import org.apache.spark.sql.{Column, SparkSession}

import firesteel.NeedsItsSpark
import firesteel.ml.common.FeaturesColumn
import firesteel.sql.FastTransform
import firesteel.sql.nearest.{Centers, NearestCenters}
import firesteel.sql.udf.UnpackFloats

/** These column functions prepare features and measure them against a model. */
object functions extends NeedsItsSpark {

  /**
   * Gives an array of numbers the type that MLlib demands of features: no element may be null.
   *
   * Only a model that Firesteel did not fit on such an array needs this, and not under the agent.
   * Arrays read from Parquet or JSON lack that promise. Floats stay floats and other numbers become
   * doubles. An element that is null fails the query; an array that is null stays null.
   */
  def non_null_array(array: Column): Column = FeaturesColumn.nonNull(array)

  /**
   * Reads the little-endian numbers that are packed in a binary column, as an `array<float>`.
   *
   * A null row gives null. A row whose bytes end within a number fails the query.
   *
   * @param type is `float16`, `bfloat16` or `float32`. A float holds each of them exactly.
   */
  def unpack_floats(column: Column, `type`: String): Column = {
    val function = UnpackFloats(`type`)
    FastTransform.prepare(session, "unpack_floats")
    function.of(column)
  }

  /**
   * Gives each row's `n` nearest centres, as an `array<struct<cluster:int, distance:double>>`.
   *
   * The nearest comes first, and of two that tie, the lower. The distance is the model's: Euclidean,
   * not squared, or 1 − cosine. A model with fewer than `n` centres gives them all.
   *
   * @param column vectors or arrays of numbers. A null row gives null. A row of the wrong length, or
   *   with a NaN, fails the query.
   */
  def nearest_centers(model: KMeansModel, column: Column, n: Int): Column = {
    val function = NearestCenters(session.sparkContext, Centers.of(model), n)
    FastTransform.prepare(session, "nearest_centers")
    function.of(column)
  }

  /** Gives the nearest centre alone, in an array of one. */
  def nearest_centers(model: KMeansModel, column: Column): Column =
    nearest_centers(model, column, 1)

  /** A thread keeps its active session after another has stopped that and started a new one. */
  private def session: SparkSession = {
    val active = SparkSession.active
    if (active.sparkContext.isStopped) SparkSession.getDefaultSession.getOrElse(active) else active
  }
}
