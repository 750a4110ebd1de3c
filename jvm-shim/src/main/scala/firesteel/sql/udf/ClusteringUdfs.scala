package firesteel.sql.udf

import org.apache.spark.ml.clustering.{
  BisectingKMeansModel,
  FiresteelArrayModels,
  GaussianMixtureModel
}
import org.apache.spark.ml.clustering.FiresteelArrayModels.predictsAs
import org.apache.spark.mllib.clustering.FiresteelTree
import org.apache.spark.sql.catalyst.expressions.{Expression, ScalaUDF}
import org.apache.spark.sql.types.IntegerType

import firesteel.sql.batch.CodeSearch
import firesteel.sql.nearest.Quantize

/** Recognises the UDFs that the `transform` of a clustering model or a quantizer adds to a query. */
private[sql] object ClusteringUdfs {
  // The classes are matched by name, so that a query without these models does not load them.
  private val Package = "org.apache.spark.ml.clustering"
  private val Tree = new StockLambda(s"$Package.BisectingKMeansModel", "transform")
  private val Mixture = new StockLambda(s"$Package.GaussianMixtureModel", "transform")

  /** Tells whether this is the UDF of a model, even in a form that `byRow` does not know. */
  def isOfAnyModel(udf: ScalaUDF): Boolean =
    Seq(KMeansUdfs.Transform, Tree, Mixture).exists(_.unapply(udf).nonEmpty) ||
      KMeansUdfs.NearestCall.unapply(udf).nonEmpty || udf.function.isInstanceOf[Quantize]

  /** A subclass of a model may predict in its own way, so its UDF is not replaced. */
  val byRow: PartialFunction[Expression, Expression] = KMeansUdfs.byRow.orElse {
    case udf @ QuantizeCall(function) =>
      // Converting a row costs little beside its search in the JVM, so the UDF gets all that are left.
      FastUdf
        .replacing(udf, udf.children.head, "quantize")(() => _ => null)
        .copy(search = Some(CodeSearch(function)))
    case Tree(udf, List(model: BisectingKMeansModel))
        if predictsAs(model, classOf[BisectingKMeansModel]) =>
      val trained = FiresteelArrayModels.rddModel(model)
      val (nodes, isCosine) = (FiresteelTree.nodes(trained), trained.distanceMeasure == "cosine")
      replacing(udf, udf, "predict", None)(new Descend(nodes, isCosine, _))
    case Mixture(udf, List(StockMixture(model))) if udf.dataType == IntegerType =>
      labelling(udf, udf, model)
    case Mixture(udf, List(StockMixture(model))) =>
      replacing(udf, udf, "probability", Some(model))(
        new Probabilities(model.weights, model.gaussians, _)
      )
    case Mixture(argmax, Nil) =>
      argmax.children.head match {
        case Mixture(udf, List(StockMixture(model))) => labelling(argmax, udf, model)
        case vector => FastUdf.replacing(argmax, vector, "argmax")(() => new Probabilities.Argmax)
      }
  }

  private def labelling(whole: Expression, udf: ScalaUDF, model: GaussianMixtureModel) = {
    val whitening = Whitening.of(model)
    replacing(whole, udf, "predict", Some(model))(new MostProbable(whitening, _))
  }

  private object QuantizeCall {
    def unapply(udf: ScalaUDF): Option[Quantize] =
      PartialFunction.condOpt(udf.function) { case function: Quantize => function }
  }

  private object StockMixture {
    def unapply(captured: Any): Option[GaussianMixtureModel] = PartialFunction.condOpt(captured) {
      case model: GaussianMixtureModel if predictsAs(model, classOf[GaussianMixtureModel]) => model
    }
  }

  /** `udf` is the part of `whole` that takes the features. `newFast` is told if they are floats. */
  private def replacing(whole: Expression, udf: ScalaUDF, name: String, common: Option[AnyRef])(
      newFast: Boolean => RowFunction
  ): Expression = {
    val features = ClusteringFeatures.of(udf)
    val holdsFloats = ClusteringFeatures.areFloats(features)
    FastUdf.sharing(whole, features, name, common)(() => newFast(holdsFloats))
  }
}
