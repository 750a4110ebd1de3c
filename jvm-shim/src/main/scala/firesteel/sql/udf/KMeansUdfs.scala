package firesteel.sql.udf

import org.apache.spark.ml.clustering.{FiresteelArrayModels, FiresteelBridge, KMeansModel}
import org.apache.spark.ml.linalg.SQLDataTypes.VectorType
import org.apache.spark.ml.linalg.Vector
import org.apache.spark.mllib.linalg.Vectors
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Cast, Expression, ScalaUDF}
import org.apache.spark.sql.catalyst.util.GenericArrayData
import org.apache.spark.sql.types.{ArrayType, DoubleType, FloatType, NumericType}

import firesteel.sql.batch.{LabelSearch, NearestSearch}
import firesteel.sql.nearest.{Centers, Distances, NearestCenters, Shared}

/** Recognises the UDFs of `KMeansModel.transform` and of `nearest_centers`. */
private[sql] object KMeansUdfs {
  private[udf] val Transform =
    new StockLambda("org.apache.spark.ml.clustering.KMeansModel", "transform")

  /** Up to this many values in all centres, copying a row into a batch costs more than its search. */
  private val MostValuesByRow = 128

  /** Matches `nearest_centers`, and gives its function and its features as the library takes them. */
  private[udf] object NearestCall {
    def unapply(udf: ScalaUDF): Option[(NearestCenters, Expression)] =
      PartialFunction.condOpt(udf.function) { case function: NearestCenters =>
        val features = udf.children.head
        features.dataType match {
          case VectorType | ArrayType(DoubleType | FloatType, _) => function -> features
          case ArrayType(_: NumericType, _) => function -> Cast(features, ArrayType(DoubleType))
          case other => throw NearestCenters.wrongType(other.catalogString)
        }
      }
  }

  /** Describes the model if this is the UDF of a k-means model that only MLlib can predict with. */
  def obstacleIn(expression: Expression): Option[String] = expression match {
    case Transform(_, List(model: KMeansModel)) =>
      if (!FiresteelArrayModels.predictsAs(model, classOf[KMeansModel]))
        Some(s"the subclass ${model.getClass.getName}")
      else Centers.obstacleIn(FiresteelBridge.rddModel(model))
    case _ => None
  }

  private[udf] val byRow: PartialFunction[Expression, Expression] = {
    case Transform(udf, List(model: KMeansModel)) if obstacleIn(udf).isEmpty =>
      // Stock predicts by this model's distance, which for a loaded model is not that of the param.
      val centers = Centers.of(FiresteelBridge.rddModel(model))
      val features = ClusteringFeatures.of(udf)
      val floats = ClusteringFeatures.areFloats(features)
      if (centers.count.toLong * centers.columns <= MostValuesByRow) {
        FastUdf.replacing(udf, features, "predict")(() => labelling(centers, floats))
      } else {
        // Stock's function holds the model, of which every task would get a copy.
        val shared = Shared(centers, SparkSession.active.sparkContext)
        val stock = TreeArguments.withFunction(udf, StockPredict(shared))
        FastUdf
          .replacing(stock, features, "predict")(() => labelling(shared.value, floats))
          .copy(search = Some(LabelSearch(shared)))
      }
    case udf @ NearestCall(NearestCenters(shared, n), features) =>
      val (stock, floats) =
        (udf.withNewChildren(Seq(features)), ClusteringFeatures.areFloats(features))
      FastUdf
        .replacing(stock, features, "nearest_centers")(() => ranking(shared.value, n, floats))
        .copy(search = Some(NearestSearch(shared, n)))
  }

  private def labelling(centers: Centers, holdsFloats: Boolean): RowFunction = {
    val distances = new Distances(centers)
    features => {
      val label = if (distances.read(features, holdsFloats)) distances.nearest() else -1
      if (label < 0) null else Integer.valueOf(label)
    }
  }

  private def ranking(centers: Centers, n: Int, holdsFloats: Boolean): RowFunction = {
    val distances = new Distances(centers)
    features =>
      if (!distances.read(features, holdsFloats) || distances.problem.nonEmpty) null
      else
        new GenericArrayData(
          distances.nearest(n).map(it => InternalRow(it.cluster, it.distance): Any)
        )
  }

  private final case class StockPredict(centers: Shared[Centers]) extends (Vector => Int) {
    override def apply(features: Vector): Int =
      centers.value.stock.predict(Vectors.fromML(features))
  }
}
