package firesteel.runtime.load

import org.apache.spark.ml.linalg.SQLDataTypes.VectorType
import org.apache.spark.sql.types.{ArrayType, FloatType, StructType}

/**
 * Says what an algorithm asks of rows.
 *
 * @param needsDirection tells whether a zero vector is refused, as for the cosine
 * @param widthLimit tells the user why rows may have only `maxColumns`
 */
private[firesteel] final case class RowRules(
    needsDirection: Boolean,
    maxColumns: Int,
    widthLimit: String
)

/** Describes rows of features, then perhaps a weight, then perhaps a label. */
private[firesteel] final case class RowFormat(
    schema: StructType,
    rules: RowRules,
    isLabelled: Boolean = false
) {
  def isWeighted: Boolean = schema.length > (if (isLabelled) 2 else 1)
  def isVector: Boolean = schema.head.dataType == VectorType
  def holdsFloats: Boolean = schema.head.dataType match {
    case ArrayType(FloatType, _) => true
    case _ => false
  }
}

private[firesteel] object RowRules {

  /** Suits an algorithm that judges the width itself, once it is known. */
  def ofAnyWidth(needsDirection: Boolean): RowRules =
    RowRules(needsDirection, Int.MaxValue, widthLimit = "")
}
