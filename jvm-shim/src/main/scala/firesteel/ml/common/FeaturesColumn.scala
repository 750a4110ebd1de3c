package firesteel.ml.common

import org.apache.spark.ml.clustering.FiresteelArrays
import org.apache.spark.ml.linalg.SQLDataTypes.VectorType
import org.apache.spark.mllib.linalg.{VectorUDT => RddVectorType}
import org.apache.spark.sql.{Column, Dataset}
import org.apache.spark.sql.functions.{coalesce, col, lit, nanvl, raise_error, transform}
import org.apache.spark.sql.types._

/** Makes a column serve as features, or says why it cannot. */
private[ml] object FeaturesColumn {

  /** Runs MLlib's `transformSchema`, lets arrays allow nulls, and rewords any other refusal. */
  def check(schema: StructType, name: String)(stock: StructType => StructType): StructType =
    try FiresteelArrays.allowingNulls(schema, name)(stock)
    catch {
      case refusal: IllegalArgumentException =>
        val explained = typeOf(schema, name).flatMap(problem(name, _))
        throw explained.fold(refusal)(new IllegalArgumentException(_, refusal))
    }

  /** Checks the column for a stage that MLlib does not have. */
  def require(schema: StructType, name: String): Unit =
    for (found <- problem(name, schema(name).dataType)) throw new IllegalArgumentException(found)

  /** Returns the same rows, with a type of features that MLlib's own code takes. */
  def forStock(dataset: Dataset[_], name: String): Dataset[_] =
    if (!FiresteelArrays.isRefusedForNulls(dataset.schema, name)) dataset
    else dataset.withColumn(name, nonNull(col(name)).as(name, dataset.schema(name).metadata))

  /** Uses only Spark's own functions, since a fall-back may have no Firesteel on the executors. */
  def nonNull(array: Column): Column =
    transform(
      array,
      (element: Column) =>
        coalesce(
          // The value is unchanged, but any type other than float is widened to double.
          nanvl(element, element),
          raise_error(lit("Vector values MUST NOT be Null, but Firesteel found a null element")),
          // This is never reached, but it tells Spark that the result cannot be null.
          lit(0f)
        )
    )

  private def typeOf(schema: StructType, name: String): Option[DataType] =
    schema.find(_.name == name).map(_.dataType)

  private def problem(name: String, dataType: DataType): Option[String] = {
    def wrongType(actual: String, cure: String): Option[String] = Some(
      s"Column $name must be of type Vector, array<double> or array<float>, but is $actual. $cure"
    )
    val nonNullArray = s"""firesteel.ml.functions.non_null_array(col("$name"))"""
    dataType match {
      case VectorType | ArrayType(DoubleType | FloatType, _) => None
      case ArrayType(_: NumericType, _) =>
        wrongType(dataType.catalogString, s"Replace it with $nonNullArray.")
      case BinaryType =>
        wrongType("binary", "firesteel.ml.functions.unpack_floats reads packed numbers.")
      case _: RddVectorType =>
        wrongType(
          "the RDD API's org.apache.spark.mllib.linalg.Vector",
          "Convert it with MLUtils.convertVectorColumnsToML."
        )
      case _ => wrongType(dataType.catalogString, "VectorAssembler makes a Vector of numbers.")
    }
  }
}
