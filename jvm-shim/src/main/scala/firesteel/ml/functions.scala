package firesteel.ml

import org.apache.spark.sql.Column
import org.apache.spark.sql.functions.{coalesce, lit, nanvl, raise_error, transform}

import firesteel.NeedsItsSpark

/** Column functions that prepare features. */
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
          // Never reached: it is what tells Spark that the result cannot be null.
          lit(0f)
        )
    )
}
