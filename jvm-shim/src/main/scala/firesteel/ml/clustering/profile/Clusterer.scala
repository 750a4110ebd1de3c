package firesteel.ml.clustering.profile

import org.apache.spark.ml.{PipelineModel, Transformer}
import org.apache.spark.ml.clustering.{BisectingKMeansModel, GaussianMixtureModel, KMeansModel}
import org.apache.spark.ml.param.ParamMap
import org.apache.spark.sql.DataFrame

import firesteel.sql.nearest.Centers

/** Gives a profile the same view of each of MLlib's clustering models. */
private[clustering] final class Clusterer private (model: Transformer, val centers: Centers) {
  val featuresCol: String = column("featuresCol").get
  val predictionCol: String = column("predictionCol").getOrElse("prediction")
  val weightCol: Option[String] = column("weightCol")

  /** The model's own `transform` adds these columns. */
  val outputCols: Seq[String] = predictionCol :: column("probabilityCol").toList

  /** Adds `predictionCol`, and spares a mixture the work of its probabilities. */
  def predict(rows: DataFrame): DataFrame = {
    val params = ParamMap(model.getParam("predictionCol") -> predictionCol)
    if (model.hasParam("probabilityCol")) params.put(model.getParam("probabilityCol") -> "")
    model.copy(params).transform(rows)
  }

  private def column(param: String): Option[String] = Some(param)
    .filter(model.hasParam)
    .map(model.getParam)
    .filter(model.isDefined)
    .map(model.getOrDefault(_).toString)
    .filter(_.nonEmpty)
}

private[clustering] object Clusterer {

  /** Returns the stages that come before the one clustering model of `model`, and that model. */
  def split(model: Transformer): (Seq[Transformer], Clusterer) = {
    val stages = stagesOf(model)
    stages.filter(centersOf.isDefinedAt) match {
      case Seq(only) => (stages.takeWhile(_ ne only), new Clusterer(only, centersOf(only)))
      case found =>
        val problem = model match {
          case _: PipelineModel => s"this one has ${found.size}"
          case _ => s"got ${Option(model).map(_.getClass.getName).orNull}"
        }
        throw new IllegalArgumentException(
          "ClusterProfile.of takes a KMeansModel, BisectingKMeansModel or GaussianMixtureModel, " +
            s"or a PipelineModel with one of them, but $problem."
        )
    }
  }

  def stagesOf(stage: Transformer): List[Transformer] = stage match {
    case pipeline: PipelineModel => pipeline.stages.toList.flatMap(stagesOf)
    case _ => List(stage)
  }

  private val centersOf: PartialFunction[Transformer, Centers] = {
    case model: KMeansModel => Centers.of(model)
    case model: BisectingKMeansModel => Centers.of(model.clusterCenters, model.getDistanceMeasure)
    case model: GaussianMixtureModel => Centers.of(model.gaussians.map(_.mean), "euclidean")
  }
}
