package firesteel.sql.batch

import org.apache.spark.SparkContext
import org.apache.spark.ml.linalg.SQLDataTypes.VectorType
import org.apache.spark.mllib.clustering.{FiresteelCosts, KMeansModel}
import org.apache.spark.mllib.linalg.{Vector, VectorUDT}
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection
import org.apache.spark.sql.types.{DataType, IntegerType}

import firesteel.runtime.conf.Settings
import firesteel.sql.nearest.{Centers, Distances, Shared}

/** Runs the RDD API's `predict` and `computeCost` in the same batches as a query's. */
private[firesteel] final class RddPrediction(
    model: KMeansModel,
    context: SparkContext,
    settings: Settings
) extends Serializable {
  private val centers = Shared(Centers.of(model), context)
  private val vectorType = new VectorUDT

  def labels(rows: RDD[Vector]): RDD[Int] = rows.mapPartitions { partition =>
    labelled(partition)((row, label) => label.getOrElse(centers.value.stock.predict(vector(row))))
  }

  def costs(rows: RDD[Vector]): RDD[Double] = rows.mapPartitions { partition =>
    val costs = new FiresteelCosts(centers.value.stock)
    labelled(partition)((row, label) => costs.of(vector(row), label))
  }

  /** Calls `use` with each row and its label. A row that MLlib must judge has none. */
  private def labelled[T](vectors: Iterator[Vector])(use: (InternalRow, Option[Int]) => T) = {
    // The vectors of both APIs are stored as the same struct.
    val toUnsafe = UnsafeProjection.create(Array[DataType](VectorType, IntegerType))
    val rows =
      vectors.map(it => toUnsafe(InternalRow(Option(it).map(vectorType.serialize).orNull, null)))
    lazy val distances = new Distances(centers.value)
    def fits(row: InternalRow) =
      !row.isNullAt(0) && distances.read(row.get(0, VectorType), holdsFloats = false)
    val task = new TaskSearch(LabelSearch(centers), VectorType, isCaught = false, settings)
    task.run(rows)((_, _) => ()).map { row =>
      val label =
        if (!row.isNullAt(1)) row.getInt(1) else if (fits(row)) distances.nearest() else -1
      use(row, if (label < 0) None else Some(label))
    }
  }

  private def vector(row: InternalRow): Vector =
    if (row.isNullAt(0)) null else vectorType.deserialize(row.get(0, vectorType.sqlType))
}
