package firesteel.sql.udf

import org.apache.spark.sql.catalyst.expressions.{Expression, ScalaUDF}
import org.apache.spark.sql.types.{ArrayType, FloatType}

/** Finds the argument of a clustering model's UDF. Stock converts an array with a second UDF. */
private[udf] object ClusteringFeatures {
  private val ToVector = new StockLambda("org.apache.spark.ml.util.DatasetUtils$", "columnToVector")

  /** Returns the vector, or the array before its conversion. */
  def of(udf: ScalaUDF): Expression = udf.children.head match {
    case ToVector(conversion, _) => conversion.children.head
    case vector => vector
  }

  def areFloats(features: Expression): Boolean =
    PartialFunction.cond(features.dataType) { case ArrayType(FloatType, _) => true }
}
