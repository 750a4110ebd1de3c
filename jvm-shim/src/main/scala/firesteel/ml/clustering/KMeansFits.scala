package firesteel.ml.clustering

import java.util.function.Consumer

import org.apache.spark.ml.clustering.{
  ClusteringSummary,
  FiresteelBridge,
  KMeansModel,
  KMeans => StockKMeans
}
import org.apache.spark.ml.param.FiresteelParams.copyParams
import org.apache.spark.ml.param.ParamMap
import org.apache.spark.mllib.clustering.{KMeans => RddKMeans, KMeansModel => RddKMeansModel}
import org.apache.spark.mllib.linalg.{Vector, Vectors}
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.Dataset

import firesteel.Logging.Log
import firesteel.ml.clustering.kmeans.{KMeansOutcome, KMeansSpec}
import firesteel.ml.common.Fallback
import firesteel.runtime.conf.{Settings, Step}
import firesteel.runtime.failure.NoFallback
import firesteel.runtime.load.{RowRules, RowSource}

private[clustering] object KMeansFits
    extends ClusteringFits[StockKMeans, KMeansModel](Step.KMeans) {

  /** Fits and scores a copy of `estimator` for each of `ks`. `listener` may be null. */
  def search(
      estimator: StockKMeans,
      dataset: Dataset[_],
      ks: Array[Int],
      listener: Consumer[FitProgress],
      skipOutlierSplits: Boolean
  ): KSearch = {
    require(ks.nonEmpty, "searchK needs at least one value of k")
    require(
      !estimator.isDefined(estimator.getParam("initialCenters")),
      "searchK cannot use initialCenters, which suit only one k"
    )
    val estimators = ks.map(k => estimator.copy(ParamMap(estimator.k -> k)))
    Fallback.nativeOrStock(Step.KMeans, dataset.sparkSession.conf.getAll) { settings =>
      val specs = NoFallback.marking(estimators.map(KMeansSpec.of(_).copy(withSilhouette = true)))
      val context = dataset.sparkSession.sparkContext
      val outcomes = ProgressRelay.train(context, settings, specs.toList, Option(listener))(
        prepare(estimator, dataset)
      )
      val models = estimators.zip(outcomes).map(pair => modelOf(pair._1, dataset, pair._2))
      new KSearch(models, outcomes.map(_.scores), skipOutlierSplits)
    } { reason =>
      val models = estimators.map(it => fitAsStock(StockTrainer.fit(it, dataset))(reason))
      new KSearch(models, models.toList.map(StockScores.of), skipOutlierSplits)
    }
  }

  def warnAbout(search: KSearch): KSearch = {
    search.warningsWithAdvice.foreach(warning => Log.warn(warning))
    search
  }

  /** For the RDD API. Empty where stock's own code has to run. */
  def runInPlaceOf(
      stock: RddKMeans,
      data: RDD[Vector],
      initial: Option[RddKMeansModel]
  ): Option[RddKMeansModel] = Fallback
    .inPlaceOfStock(Step.KMeans, Settings.confOf(data.sparkContext)) { settings =>
      val spec = KMeansSpec(
        k = stock.getK,
        maxIter = stock.getMaxIterations,
        tol = stock.getEpsilon,
        initMode = stock.getInitializationMode,
        initSteps = stock.getInitializationSteps,
        distanceMeasure = stock.getDistanceMeasure,
        seed = stock.getSeed,
        initialCenters = initial.map(_.clusterCenters.map(_.toArray))
      )
      val outcomes = ProgressRelay.train(data.sparkContext, settings, Seq(spec), None) {
        RowSource.of(data, "features", _)
      }
      val (centers, stats) = (outcomes.head.centers.map(Vectors.fromML), outcomes.head.stats)
      new RddKMeansModel(centers, spec.distanceMeasure, stats.cost, stats.numIter)
    }
    .toOption

  override protected def summaryOf(model: KMeansModel): ClusteringSummary = model.summary

  override protected def train(
      estimator: StockKMeans,
      dataset: Dataset[_],
      settings: Settings,
      listener: Option[Consumer[FitProgress]]
  )(source: RowRules => RowSource): KMeansModel = {
    val spec = NoFallback.marking(KMeansSpec.of(estimator))
    val context = dataset.sparkSession.sparkContext
    modelOf(
      estimator,
      dataset,
      ProgressRelay.train(context, settings, Seq(spec), listener)(source).head
    )
  }

  private def modelOf(
      estimator: StockKMeans,
      dataset: Dataset[_],
      outcome: KMeansOutcome
  ): KMeansModel = {
    val stats = outcome.stats
    val model = FiresteelBridge.model(estimator, outcome.centers, stats.cost, stats.numIter)
    val report = FitReport.from(outcome)
    FiresteelBridge.summarize(copyParams(estimator, model), dataset, stats.clusterSizes, report)
  }
}
