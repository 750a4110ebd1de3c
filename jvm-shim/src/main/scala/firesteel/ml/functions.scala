package firesteel.ml

import org.apache.spark.ml.clustering.KMeansModel
import org.apache.spark.sql.{Column, SparkSession}
import org.apache.spark.sql.functions.{coalesce, lit, nanvl, raise_error, transform}

import firesteel.NeedsItsSpark
import firesteel.sql.FastTransform
import firesteel.sql.nearest.{Centers, NearestCenters}

/** These column functions prepare features and measure them against a model. */
object functions extends NeedsItsSpark {

  /**
   * Gives an array of numbers the type that MLlib demands of features: no element may be null.
   *
   * Arrays read from Parquet or JSON lack that promise. Floats stay floats and other numbers become
   * doubles. An element that is null fails the query; an array that is null stays null.
   */
  def non_null_array(array: Column): Column =
    transform(
      array,
      (element: Column) =>
        coalesce(
          // The value is unchanged, but any type other than float is widened to double.
          nanvl(element, element),
          raise_error(lit("Vector values MUST NOT be Null: non_null_array found a null element")),
          // This is never reached, but it tells Spark that the result cannot be null.
          lit(0f)
        )
    )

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
    // A thread keeps its active session after another thread has stopped that and started a new one.
    val active = SparkSession.active
    val session =
      if (active.sparkContext.isStopped) SparkSession.getDefaultSession.getOrElse(active)
      else active
    val function = NearestCenters(session.sparkContext, Centers.of(model), n)
    for (problem <- FastTransform.shipJar(session)) {
      throw new IllegalStateException(s"nearest_centers cannot run, because $problem")
    }
    FastTransform.install(session)
    function.of(column)
  }

  /** Gives the nearest centre alone, in an array of one. */
  def nearest_centers(model: KMeansModel, column: Column): Column =
    nearest_centers(model, column, 1)
}
