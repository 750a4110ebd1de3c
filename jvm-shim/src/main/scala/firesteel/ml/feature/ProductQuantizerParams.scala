package firesteel.ml.feature

import org.apache.spark.ml.clustering.KMeansModel
import org.apache.spark.ml.param.{IntParam, LongParam, Param, ParamValidators, Params}
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.types.{BinaryType, IntegerType, StructType}

import firesteel.ml.common.FeaturesColumn

/** Has the params that a [[ProductQuantizer]] and its model share. */
private[feature] trait ProductQuantizerParams extends Params {

  final val inputCol: Param[String] =
    new Param[String](this, "inputCol", "The column of vectors, or of arrays of floats or doubles.")

  final val outputCol: Param[String] =
    new Param[String](this, "outputCol", "The binary column of codes that transform adds.")

  final val cellCol: Param[String] = new Param[String](
    this,
    "cellCol",
    "Unless empty, transform adds this column, with the number of the coarse model's nearest center."
  )

  final val numSubspaces: IntParam = new IntParam(
    this,
    "numSubspaces",
    "The number of slices of a row, and of bytes in its code. Must divide the rows' length, and " +
      "be at most 4096.",
    ParamValidators.inRange[Int](1, 4096)
  )

  final val maxRowsPerCenter: IntParam = new IntParam(
    this,
    "maxRowsPerCenter",
    "Training samples about 256 times this many rows. Must be between 2 and 65536.",
    ParamValidators.inRange[Int](2, 65536)
  )

  final val seed: LongParam = new LongParam(this, "seed", "The random seed.")

  final val coarseModel: Param[KMeansModel] = new Param[KMeansModel](
    this,
    "coarseModel",
    "If set, each row is encoded as its residual from the nearest center of this KMeansModel."
  ) {
    // The model is saved in a folder of its own, so the metadata only records that there is one.
    override def jsonEncode(value: KMeansModel): String = "true"
    override def jsonDecode(json: String): KMeansModel = null
  }

  setDefault(inputCol -> "features", outputCol -> "code", cellCol -> "")
  setDefault(maxRowsPerCenter -> 256, seed -> 0L)

  final def getInputCol: String = $(inputCol)
  final def getOutputCol: String = $(outputCol)
  final def getCellCol: String = $(cellCol)
  final def getNumSubspaces: Int = $(numSubspaces)
  final def getMaxRowsPerCenter: Int = $(maxRowsPerCenter)
  final def getSeed: Long = $(seed)
  final def getCoarseModel: KMeansModel = $(coarseModel)

  protected final def withOutputs(schema: StructType): StructType = {
    FeaturesColumn.require(schema, getInputCol)
    require(isSet(numSubspaces), "Set numSubspaces, which is the number of bytes in a code")
    require(getOutputCol.nonEmpty, "outputCol needs a name")
    require(getCellCol.isEmpty || isSet(coarseModel), "cellCol needs a coarseModel")
    val cell = Seq(getCellCol -> IntegerType).filter(_ => getCellCol.nonEmpty)
    (cell :+ (getOutputCol -> BinaryType)).foldLeft(schema) { case (known, (name, dataType)) =>
      require(
        !known.fieldNames.exists(SQLConf.get.resolver(_, name)),
        s"Column $name already exists."
      )
      known.add(name, dataType)
    }
  }
}
