package firesteel.ml.clustering

import org.apache.spark.ml.clustering.KMeansModel
import org.apache.spark.ml.evaluation.ClusteringEvaluator
import org.apache.spark.ml.feature.Normalizer
import org.apache.spark.ml.functions.{array_to_vector, vector_to_array}
import org.apache.spark.ml.linalg.{Vector, Vectors}
import org.apache.spark.ml.linalg.SQLDataTypes.VectorType
import org.apache.spark.ml.stat.Summarizer
import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.functions._

import firesteel.ml.clustering.kmeans.KMeansScores

/** Scores a model with Spark's own code, since after a fall-back the executors may have none of ours. */
private[clustering] object StockScores {
  private final case class Cluster(id: Int, mean: Vector, weight: Double)
  private final case class Dispersion(distances: Double, squares: Double)

  def of(model: KMeansModel): KMeansScores =
    if (model.summary.clusterSizes.count(_ > 0) < 2) KMeansScores.Undefined
    else {
      val rows = pointsOf(model)
      val means = rows
        .groupBy("cluster")
        .agg(Summarizer.mean(col("point"), col("weight")).as("mean"), sum("weight"))
      val found = means.collect().toList.sortBy(_.getInt(0))
      val clusters = found.map(row => Cluster(row.getInt(0), row.getAs(1), row.getDouble(2)))
      if (clusters.size < 2) KMeansScores.Undefined
      else {
        val known =
          rows.sparkSession.createDataFrame(java.util.Arrays.asList(found: _*), means.schema)
        scores(model, clusters, dispersions(rows, known))
      }
    }

  private def scores(
      model: KMeansModel,
      clusters: Seq[Cluster],
      dispersions: Map[Int, Dispersion]
  ): KMeansScores = {
    def radius(cluster: Cluster) = dispersions(cluster.id).distances / cluster.weight
    val total = clusters.map(_.weight).sum
    val (overlaps, separations) = clusters.map { from =>
      val others = clusters.map(to => to -> Vectors.sqdist(from.mean, to.mean)).filter(_._2 > 0)
      val overlap = others.map { case (to, square) =>
        (radius(from) + radius(to)) / math.sqrt(square)
      }
      val separation = others.map { case (to, square) => to.weight / total * square }
      // A variance is half of the mean squared distance between two of its points.
      (overlap.foldLeft(0.0)(_ max _), from.weight * separation.sum / 2)
    }.unzip
    val within = dispersions.values.map(_.squares).sum
    val freedom = (model.summary.clusterSizes.sum - clusters.size) / (clusters.size - 1.0)
    val weights = new Array[Double](model.clusterCenters.length)
    clusters.foreach(cluster => weights(cluster.id) = cluster.weight)
    KMeansScores(
      silhouette(model),
      daviesBouldin = overlaps.sum / clusters.size,
      calinskiHarabasz = if (within == 0) 1 else separations.sum / within * freedom,
      weights
    )
  }

  /** Returns the columns `cluster`, `weight` and `point`. For the cosine, each point has unit length. */
  private def pointsOf(model: KMeansModel): DataFrame = {
    val predictions = model.summary.predictions
    val features = col(model.getFeaturesCol)
    val isVector = predictions.select(features).schema.head.dataType == VectorType
    val rows = predictions
      .select(
        col(model.getPredictionCol).as("cluster"),
        weightCol(model).fold(lit(1))(col).cast("double").as("weight"),
        (if (isVector) features else array_to_vector(features)).as("features")
      )
      .where("weight > 0")
    if (model.getDistanceMeasure != "cosine") rows.withColumnRenamed("features", "point")
    else new Normalizer().setInputCol("features").setOutputCol("point").transform(rows)
  }

  /** Returns each cluster's weighted sums of the distances to its mean, and of their squares. */
  private def dispersions(rows: DataFrame, means: DataFrame): Map[Int, Dispersion] = {
    val squares = zip_with(
      vector_to_array(col("point")),
      vector_to_array(col("mean")),
      (x, mean) => (x - mean) * (x - mean)
    )
    rows
      .join(broadcast(means), "cluster")
      .select(col("cluster"), col("weight"), aggregate(squares, lit(0.0), _ + _).as("square"))
      .groupBy("cluster")
      .agg(expr("sum(weight * sqrt(square))"), expr("sum(weight * square)"))
      .collect()
      .map(row => row.getInt(0) -> Dispersion(row.getDouble(1), row.getDouble(2)))
      .toMap
  }

  private def silhouette(model: KMeansModel): Double = {
    val evaluator = new ClusteringEvaluator()
      .setFeaturesCol(model.getFeaturesCol)
      .setPredictionCol(model.getPredictionCol)
    if (model.getDistanceMeasure == "cosine") evaluator.setDistanceMeasure("cosine")
    weightCol(model).foreach(evaluator.setWeightCol)
    evaluator.evaluate(model.summary.predictions)
  }

  private def weightCol(model: KMeansModel): Option[String] =
    model.get(model.weightCol).filter(!_.isEmpty)
}
