package firesteel.runtime

import org.apache.spark.ml.feature.VectorAssembler
import org.apache.spark.sql.SparkSession

import firesteel.ml.clustering.KMeans

/** This job for `spark-submit` uses Firesteel's own class, and prints its clusters' sizes. */
object SubmittedFit {
  def main(arguments: Array[String]): Unit = {
    val spark = SparkSession.builder().getOrCreate()
    val numbers = spark.range(0, 90, 1, 4).union(spark.range(1000, 1010, 1, 1))
    val assembler = new VectorAssembler().setInputCols(Array("id")).setOutputCol("features")
    val model = new KMeans().setSeed(1).fit(assembler.transform(numbers))
    println(s"sizes ${model.summary.clusterSizes.sorted.mkString(", ")}")
    spark.stop()
  }
}
