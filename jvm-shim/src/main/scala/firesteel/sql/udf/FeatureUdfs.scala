package firesteel.sql.udf

import org.apache.commons.lang3.reflect.FieldUtils
import org.apache.spark.ml.linalg.{DenseMatrix, DenseVector, Vector, Vectors}
import org.apache.spark.ml.linalg.SQLDataTypes.VectorType
import org.apache.spark.mllib.feature.{Normalizer => RddNormalizer}
import org.apache.spark.sql.catalyst.expressions.{Expression, ScalaUDF}
import org.apache.spark.sql.types.StructType

/** Recognises the UDFs of the feature stages that come before a clustering. */
private[sql] object FeatureUdfs {
  private val Package = "org.apache.spark.ml.feature"
  private val Assembler = new StockLambda(s"$Package.VectorAssembler", "transform")
  private val Scaler = new StockLambda(s"$Package.StandardScalerModel$$", "getTransformFunc")
  private val Normalizer = new StockLambda(s"$Package.Normalizer", "createTransformFunc")
  private val Pca = new StockLambda(s"$Package.PCAModel", "transform")

  /** Tells whether this is the UDF of one of the stages, even in a form that `byRow` does not know. */
  def isOfAnyStage(expression: Expression): Boolean =
    Seq(Assembler, Scaler, Normalizer, Pca).exists(_.unapply(expression).nonEmpty) ||
      Unpack.unapply(expression).nonEmpty

  private object Unpack {
    def unapply(expression: Expression): Option[UnpackFloats] =
      Some(expression).collect { case udf: ScalaUDF => udf.function }.collect {
        case unpack: UnpackFloats => unpack
      }
  }

  val byRow: PartialFunction[Expression, Expression] = {
    case udf @ Unpack(unpack) =>
      FastUdf.replacing(udf, udf.children.head, "unpack_floats")(() => unpack.newRowFunction())
    case Assembler(udf, List(lengths: Array[Int], keepInvalid: java.lang.Boolean)) =>
      val fields = udf.children.head.dataType.asInstanceOf[StructType].fields
      val isVector = fields.map(_.dataType == VectorType)
      FastUdf.replacing(udf, udf.children.head, "assemble")(() =>
        new Assemble(isVector, lengths, keepInvalid)
      )
    case Scaler(udf, List(shift: Array[Double], scale: Array[Double])) =>
      FastUdf.sharing(udf, udf.children.head, "scale")(() => new Scale(Some(shift), Some(scale)))
    case Scaler(udf, List(one: Array[Double])) =>
      val (shift, scale) = if (makesDense(udf, one.length)) (Some(one), None) else (None, Some(one))
      FastUdf.sharing(udf, udf.children.head, "scale")(() => new Scale(shift, scale))
    case Normalizer(udf, List(normalizer: RddNormalizer)) =>
      val p = FieldUtils.readField(normalizer, "p", true).asInstanceOf[Double]
      FastUdf.replacing(udf, udf.children.head, "normalize")(() => new Normalize(p))
    case Pca(udf, List(components: DenseMatrix)) =>
      FastUdf.sharing(udf, udf.children.head, "pca")(() => new Multiply(components))
  }

  /** A scaler that only centres and one that only scales capture the same kind of value. */
  private def makesDense(udf: ScalaUDF, columns: Int): Boolean = {
    val function = udf.function.asInstanceOf[Vector => Vector]
    function(Vectors.sparse(columns, Nil)).isInstanceOf[DenseVector]
  }
}
