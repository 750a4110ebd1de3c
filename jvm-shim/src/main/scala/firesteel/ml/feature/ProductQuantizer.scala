package firesteel.ml.feature

import org.apache.spark.ml.Estimator
import org.apache.spark.ml.clustering.KMeansModel
import org.apache.spark.ml.param.ParamMap
import org.apache.spark.ml.util.{Identifiable, MLReadable, MLReader, MLWritable, MLWriter}
import org.apache.spark.sql.Dataset
import org.apache.spark.sql.types.StructType

import firesteel.NeedsItsSpark
import firesteel.ml.feature.quantizer.{QuantizerSpec, QuantizerTrainer}
import firesteel.sql.nearest.Centers

/**
 * Cuts rows into `numSubspaces` slices of equal width, and learns 256 centres for each from a
 * sample. With a `coarseModel` it learns them from the residuals, as an IVFPQ index needs.
 */
final class ProductQuantizer(override val uid: String)
    extends Estimator[ProductQuantizerModel]
    with ProductQuantizerParams
    with MLWritable
    with NeedsItsSpark {

  def this() = this(Identifiable.randomUID("productQuantizer"))

  def setInputCol(value: String): this.type = set(inputCol, value)
  def setOutputCol(value: String): this.type = set(outputCol, value)
  def setCellCol(value: String): this.type = set(cellCol, value)
  def setNumSubspaces(value: Int): this.type = set(numSubspaces, value)
  def setMaxRowsPerCenter(value: Int): this.type = set(maxRowsPerCenter, value)
  def setSeed(value: Long): this.type = set(seed, value)

  /** Null removes the coarse model. */
  def setCoarseModel(value: KMeansModel): this.type =
    if (value == null) clear(coarseModel) else set(coarseModel, value)

  override def transformSchema(schema: StructType): StructType = withOutputs(schema)

  override def fit(dataset: Dataset[_]): ProductQuantizerModel = {
    transformSchema(dataset.schema)
    val cells = get(coarseModel).map(Centers.of(_))
    val spec = QuantizerSpec(getNumSubspaces, getMaxRowsPerCenter, getSeed, cells)
    val codebooks = QuantizerTrainer.train(dataset, getInputCol, spec)
    copyValues(new ProductQuantizerModel(uid, codebooks, get(coarseModel)).setParent(this))
  }

  override def copy(extra: ParamMap): ProductQuantizer = defaultCopy[ProductQuantizer](extra)

  override def write: MLWriter = new MLWriter {
    override protected def saveImpl(path: String): Unit =
      QuantizerFiles.saveParams(ProductQuantizer.this, sparkSession, path)
  }
}

object ProductQuantizer extends MLReadable[ProductQuantizer] {
  override def read: MLReader[ProductQuantizer] = new MLReader[ProductQuantizer] {
    override def load(path: String): ProductQuantizer =
      QuantizerFiles.loadParams(classOf[ProductQuantizer], sparkSession, path)
  }

  override def load(path: String): ProductQuantizer = read.load(path)
}
