package examples

import org.apache.spark.ml.clustering.{KMeans => StockKMeans}
import org.apache.spark.sql.SparkSession

import firesteel.ml.clustering.KMeans

/** Clusters a Parquet data set with Firesteel and with stock MLlib, and prints both results. */
object CompareWithMllib {
  def main(arguments: Array[String]): Unit = {
    require(arguments.length == 2, "Usage: CompareWithMllib PARQUET_WITH_A_FEATURES_COLUMN K")
    val spark = SparkSession.builder().appName("Firesteel beside MLlib").getOrCreate()
    val rows = spark.read.parquet(arguments(0)).cache()
    val k = arguments(1).toInt
    println(s"Clustering ${rows.count()} rows into $k clusters")

    // Firesteel's estimator is an MLlib estimator, so the same code drives both.
    val estimators = Seq[(String, StockKMeans)](
      "Firesteel" -> new KMeans(),
      "MLlib" -> new StockKMeans().setSolver("row")
    )

    println("Warming up the JVMs on a sample")
    for ((_, estimator) <- estimators) estimator.setMaxIter(2).fit(rows.sample(0.05, seed = 0))

    println("Timing one whole fit of each")
    val results = for ((name, estimator) <- estimators) yield {
      val start = System.nanoTime()
      val summary = estimator.setK(k).setMaxIter(20).setSeed(1).fit(rows).summary
      (name, (System.nanoTime() - start) / 1e9, summary)
    }

    println(f"%n${""}%-10s ${"seconds"}%8s ${"iterations"}%11s ${"cost"}%20s")
    for ((name, seconds, summary) <- results) {
      println(f"$name%-10s $seconds%8.2f ${summary.numIter}%11d ${summary.trainingCost}%20.9f")
    }
    spark.stop()
  }
}
