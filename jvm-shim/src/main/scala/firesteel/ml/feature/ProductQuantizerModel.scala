package firesteel.ml.feature

import org.apache.spark.ml.Model
import org.apache.spark.ml.clustering.KMeansModel
import org.apache.spark.ml.linalg.{DenseMatrix, Matrix}
import org.apache.spark.ml.param.{FiresteelParams, ParamMap}
import org.apache.spark.ml.util.{MLReadable, MLReader, MLWritable, MLWriter}
import org.apache.spark.sql.{DataFrame, Dataset}
import org.apache.spark.sql.functions.col
import org.apache.spark.sql.types.StructType

import firesteel.NeedsItsSpark
import firesteel.sql.FastTransform
import firesteel.sql.nearest.{Centers, Quantize}

/**
 * Turns each row into a code of `numSubspaces` bytes. Byte i, read as unsigned, is the first of the
 * centres of codebook i that are nearest to slice i of the row, or of its residual.
 *
 * A null row gives null. A row of the wrong length, or with a NaN, fails the query.
 */
final class ProductQuantizerModel private[firesteel] (
    override val uid: String,
    centers: Array[Array[Double]],
    trainedOn: Option[KMeansModel]
) extends Model[ProductQuantizerModel]
    with ProductQuantizerParams
    with MLWritable
    with NeedsItsSpark {

  /** Spark's reader of params needs this. */
  private[feature] def this(uid: String) = this(uid, Array.empty, None)

  /** The length of the rows that the model takes. */
  def numFeatures: Int = centers.map(_.length).sum / Quantize.Codes

  /** Has a matrix for each slice of the columns, whose 256 rows are the centres. */
  def codebooks: Array[Matrix] = centers.map { values =>
    new DenseMatrix(Quantize.Codes, values.length / Quantize.Codes, values.clone, true)
  }

  def setInputCol(value: String): this.type = set(inputCol, value)
  def setOutputCol(value: String): this.type = set(outputCol, value)
  def setCellCol(value: String): this.type = set(cellCol, value)

  override def transformSchema(schema: StructType): StructType = {
    requireAsTrained()
    withOutputs(schema)
  }

  override def transform(dataset: Dataset[_]): DataFrame = {
    transformSchema(dataset.schema)
    val cells = get(coarseModel).fold(Centers.origin(numFeatures))(Centers.of(_))
    FastTransform.prepare(dataset.sparkSession, "ProductQuantizerModel")
    val found = Quantize(dataset.sparkSession.sparkContext, cells, centers).of(col(getInputCol))
    val rows =
      if (getCellCol.isEmpty) dataset.toDF() else dataset.withColumn(getCellCol, found("cell"))
    rows.withColumn(getOutputCol, found("code"))
  }

  override def copy(extra: ParamMap): ProductQuantizerModel =
    copyValues(new ProductQuantizerModel(uid, centers, trainedOn), extra).setParent(parent)

  override def write: MLWriter = new MLWriter {
    requireAsTrained()

    override protected def saveImpl(path: String): Unit = {
      QuantizerFiles.saveParams(ProductQuantizerModel.this, sparkSession, path)
      QuantizerFiles.saveCodebooks(centers, sparkSession, path)
    }
  }

  override def toString: String =
    s"ProductQuantizerModel: uid=$uid, numSubspaces=${centers.length}, numFeatures=$numFeatures"

  /** These params have no setters, but `copy` and `clear` reach them. */
  private def requireAsTrained(): Unit = {
    def centersOf(model: Option[KMeansModel]) =
      model.map(it => (it.getDistanceMeasure, it.clusterCenters.toSeq))
    val coarse = get(coarseModel)
    require(
      get(numSubspaces).contains(centers.length) &&
        (coarse == trainedOn || centersOf(coarse) == centersOf(trainedOn)),
      "The codebooks were trained with another numSubspaces or coarseModel. Fit again to change those"
    )
  }
}

object ProductQuantizerModel extends MLReadable[ProductQuantizerModel] {
  override def read: MLReader[ProductQuantizerModel] = new MLReader[ProductQuantizerModel] {
    override def load(path: String): ProductQuantizerModel = {
      val saved = QuantizerFiles.loadParams(classOf[ProductQuantizerModel], sparkSession, path)
      val centers = QuantizerFiles.loadCodebooks(saved.getNumSubspaces, sparkSession, path)
      val model = new ProductQuantizerModel(saved.uid, centers, saved.get(saved.coarseModel))
      FiresteelParams.copyParams(saved, model)
    }
  }

  override def load(path: String): ProductQuantizerModel = read.load(path)
}
