package firesteel.ml.feature

import org.apache.hadoop.fs.Path
import org.apache.spark.ml.clustering.FiresteelKMeansModel
import org.apache.spark.ml.param.FiresteelParams
import org.apache.spark.sql.SparkSession

/**
 * Saves and loads the parts of a product quantizer: Spark's `metadata`, perhaps a stock
 * `coarseModel`, and for a model the `data`, with one row for each codebook.
 */
private[feature] object QuantizerFiles {

  def saveParams(stage: ProductQuantizerParams, spark: SparkSession, path: String): Unit = {
    FiresteelParams.writer(stage).session(spark).save(path)
    for (coarse <- stage.get(stage.coarseModel)) {
      coarse.write.session(spark).save(new Path(path, "coarseModel").toString)
    }
  }

  def loadParams[T <: ProductQuantizerParams](
      kind: Class[T],
      spark: SparkSession,
      path: String
  ): T = {
    val saved = FiresteelParams.reader.session(spark).load(path)
    require(kind.isInstance(saved), s"$path has a ${saved.getClass.getName}, not a ${kind.getName}")
    val stage = kind.cast(saved)
    if (stage.isSet(stage.coarseModel)) {
      val reader = FiresteelKMeansModel.read.session(spark)
      stage.set(stage.coarseModel, reader.load(new Path(path, "coarseModel").toString))
    }
    stage
  }

  def saveCodebooks(codebooks: Array[Array[Double]], spark: SparkSession, path: String): Unit =
    spark
      .createDataFrame(codebooks.indices.zip(codebooks))
      .toDF("subspace", "centers")
      .coalesce(1)
      .write
      .parquet(new Path(path, "data").toString)

  def loadCodebooks(count: Int, spark: SparkSession, path: String): Array[Array[Double]] = {
    val data = spark.read.parquet(new Path(path, "data").toString).select("subspace", "centers")
    val rows = data.collect().sortBy(_.getInt(0))
    require(rows.length == count, s"$path has ${rows.length} codebooks, but should have $count")
    rows.map(_.getSeq[Double](1).toArray)
  }
}
