package firesteel.ml.clustering

import org.apache.spark.ml.clustering.{
  ClusteringSummary,
  FiresteelArrayModels,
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
import firesteel.ml.clustering.ProgressRelay.{Listener, Runs}
import firesteel.ml.clustering.kmeans.{KMeansOutcome, KMeansSpec, KMeansTrainer}
import firesteel.ml.common.{Fallback, FitInput}
import firesteel.runtime.conf.Step
import firesteel.runtime.failure.NoFallback

private[firesteel] object KMeansFits extends ClusteringFits[StockKMeans, KMeansModel](Step.KMeans) {

  /** `BalancedKMeans` always runs so many iterations, once it has all its centres. */
  private val BalancedIterations = 4

  /** Fits a `BalancedKMeans`, whose other params `estimator` has. `listener` may be null. */
  def fitBalanced(
      estimator: StockKMeans,
      maxRowsPerCenter: Int,
      dataset: Dataset[_],
      listener: Listener
  ): KMeansModel = Fallback.nativeOrStock(Step.KMeans, dataset.sparkSession.conf.getAll) {
    settings =>
      val spec = KMeansSpec
        .of(estimator)
        .copy(maxIter = BalancedIterations, maxRowsPerCenter = Some(maxRowsPerCenter))
      val outcome = trainAll(Seq(spec), inputOf(estimator, dataset, settings), listener).head
      // The outcome's sizes are estimates, so the summary counts the true ones if it is asked.
      val model = FiresteelBridge.summarize(bareModel(estimator, dataset, outcome), dataset)
      FitReport.note(
        "Balanced k-means",
        model.summary,
        outcome.copy(stats = outcome.stats.copy(movedRows = Array()))
      )
      model
  }(fitAsStock(estimator, dataset)(StockTrainer.fit(estimator, _)))

  /** Fits and scores a copy of `estimator` for each of `ks`. `listener` may be null. */
  def search(
      estimator: StockKMeans,
      dataset: Dataset[_],
      ks: Array[Int],
      listener: Listener,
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
      val outcomes = trainAll(specs.toList, inputOf(estimator, dataset, settings), listener)
      val models = estimators.zip(outcomes).map { case (it, run) => modelOf(it, dataset, run) }
      new KSearch(models, outcomes.map(_.scores), skipOutlierSplits)
    } { reason =>
      val models = estimators.map(it => fitAsStock(it, dataset)(StockTrainer.fit(it, _))(reason))
      new KSearch(models, models.toList.map(StockScores.of), skipOutlierSplits)
    }
  }

  def warnAbout(search: KSearch): KSearch = {
    search.warningsWithAdvice.foreach(warning => Log.warn(warning))
    search
  }

  def fit(stock: StockKMeans, dataset: Dataset[_]): KMeansModel =
    takeOver(stock, classOf[StockKMeans], dataset)

  def run(stock: RddKMeans, data: RDD[Vector], initial: Option[RddKMeansModel]): RddKMeansModel =
    takeOverRdd(data, stock.getDistanceMeasure) { input =>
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
      val outcome = trainAll(Seq(spec), input, listener = null).head
      val (centers, stats) = (outcome.centers.map(Vectors.fromML), outcome.stats)
      new RddKMeansModel(centers, spec.distanceMeasure, stats.cost, stats.numIter)
    }.orNull

  override protected def summaryOf(model: KMeansModel): ClusteringSummary = model.summary

  override protected def train(
      estimator: StockKMeans,
      dataset: Dataset[_],
      input: FitInput,
      listener: Listener
  ): KMeansModel = {
    val spec = NoFallback.marking(KMeansSpec.of(estimator))
    modelOf(estimator, dataset, trainAll(Seq(spec), input, listener).head)
  }

  private def trainAll(specs: Seq[KMeansSpec], input: FitInput, listener: Listener) = {
    val runs = specs.map(spec => Runs(spec.k, spec.maxIter, spec.numRestarts))
    ProgressRelay.during(input, "k-means", runs, listener) { relay =>
      val outcomes = KMeansTrainer.train(input, specs, relay)
      // The run that was kept need not be the one that ran last.
      val stats = outcomes.last.stats
      relay.done(stats.numIter, stats.costHistory.lastOption.getOrElse(Double.NaN))
      outcomes
    }
  }

  private def modelOf(
      estimator: StockKMeans,
      dataset: Dataset[_],
      outcome: KMeansOutcome
  ): KMeansModel = {
    val model = bareModel(estimator, dataset, outcome)
    FiresteelBridge.summarize(model, dataset, outcome.stats.clusterSizes)
    FitReport.note("K-means", model.summary, outcome)
    model
  }

  /** Makes a model that has no summary yet. */
  private def bareModel(estimator: StockKMeans, dataset: Dataset[_], outcome: KMeansOutcome) = {
    import outcome.{centers, stats}
    val stock = FiresteelBridge.model(estimator, centers, stats.cost, stats.numIter)
    FiresteelArrayModels.suitedTo(copyParams(estimator, stock), dataset)
  }
}
