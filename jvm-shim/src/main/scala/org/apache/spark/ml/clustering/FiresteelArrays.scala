package org.apache.spark.ml.clustering

import scala.util.Try

import org.apache.spark.ml.util.SchemaUtils
import org.apache.spark.sql.types.{ArrayType, DoubleType, FloatType, StructType}

/**
 * Gets an array whose type allows nulls past MLlib's check of features. That one check is all that
 * refuses it, in every estimator, model and evaluator. This is not part of Firesteel's API.
 */
object FiresteelArrays {

  /** Under the agent, MLlib's check calls this first. Null lets the check itself run. */
  def validateVectorCompatibleColumn(
      utils: SchemaUtils.type,
      schema: StructType,
      column: String
  ): java.lang.Boolean = if (allowsNulls(schema, column)) java.lang.Boolean.TRUE else null

  /** Tells whether MLlib refuses the column only for allowing nulls. Under the agent it does not. */
  def isRefusedForNulls(schema: StructType, column: String): Boolean =
    allowsNulls(schema, column) &&
      Try(SchemaUtils.validateVectorCompatibleColumn(schema, column)).isFailure

  /** Runs one of MLlib's `transformSchema` methods as if the column's type allowed no nulls. */
  def allowingNulls(schema: StructType, column: String)(
      transformSchema: StructType => StructType
  ): StructType =
    if (!allowsNulls(schema, column)) transformSchema(schema)
    else withNulls(transformSchema(withNulls(schema, column, false)), column, true)

  private def allowsNulls(schema: StructType, column: String): Boolean =
    schema.find(_.name == column).map(_.dataType).exists {
      case ArrayType(DoubleType | FloatType, containsNull) => containsNull
      case _ => false
    }

  private def withNulls(schema: StructType, column: String, containsNull: Boolean): StructType =
    StructType(schema.map { field =>
      field.dataType match {
        case ArrayType(element, _) if field.name == column =>
          field.copy(dataType = ArrayType(element, containsNull))
        case _ => field
      }
    })
}
