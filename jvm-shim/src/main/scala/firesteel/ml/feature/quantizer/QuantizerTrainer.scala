package firesteel.ml.feature.quantizer

import org.apache.spark.mllib.clustering.KMeans
import org.apache.spark.mllib.linalg.Vectors
import org.apache.spark.sql.Dataset
import org.apache.spark.sql.functions.col

import firesteel.Logging.Log
import firesteel.ml.common.{Fallback, FitInput, Refusal, StockCall}
import firesteel.runtime.conf.Step
import firesteel.runtime.failure.NoFallback
import firesteel.runtime.load.{RowRules, RowSource}
import firesteel.sql.nearest.{Centers, Quantize}
import firesteel.sql.nearest.Quantize.Codes

/** Trains codebooks, each of which has its centres back to back. */
private[feature] object QuantizerTrainer {
  private val MaxColumns = 1 << 16
  private val ColumnLimit = s"ProductQuantizer takes rows of at most $MaxColumns columns"
  private val LargestValue = 1e38

  def train(dataset: Dataset[_], column: String, spec: QuantizerSpec): Array[Array[Double]] =
    Fallback.nativeOrStock(Step.Quantizer, dataset.sparkSession.conf.getAll) { settings =>
      val context = dataset.sparkSession.sparkContext
      natively(FitInput(context, settings)(RowSource.of(dataset, column, None, _)), spec)
    }(_ => StockCall.run(byStock(dataset, column, spec)))

  private def natively(input: FitInput, spec: QuantizerSpec): Array[Array[Double]] = {
    val rules = RowRules(needsDirection = spec.coarse.exists(_.isCosine), MaxColumns, ColumnLimit)
    input.load("ProductQuantizer.fit", rules) { rows =>
      import spec.{sampleRows, seed, subspaces}
      val (library, cells) = (QuantizerLibrary.get, NoFallback.marking(spec.cellsFor(rows.columns)))
      val plan = Refusal.ofInput(rows) {
        library.start(
          subspaces,
          sampleRows,
          seed,
          cells.values,
          cells.isCosine,
          rows.partitionStats
        )
      }
      rows.run(library, plan) { done =>
        NoFallback.marking(spec.requireDistinct(library.distinctRows(done), rows.rowCount))
        Log.info(s"Firesteel product quantizer: $rows numSubspaces=$subspaces ${rows.report}")
        library.codebooks(done).grouped(Codes * rows.columns / subspaces).toArray
      }
    }
  }

  /** Collects the sample, and gives one slice after another to MLlib's k-means. */
  private def byStock(dataset: Dataset[_], column: String, spec: QuantizerSpec) = {
    val (rows, context) = (dataset.select(col(column)), dataset.sparkSession.sparkContext)
    val count = rows.count()
    val sample = rows.sample(1.0.min(spec.sampleRows.toDouble / count.max(1)), spec.seed).collect()
    val vectors = sample.map { row =>
      require(!row.isNullAt(0), s"Vectors MUST NOT be Null (column $column)")
      val vector = Centers.asVector(row.get(0)).get
      require(vector.size <= MaxColumns, ColumnLimit)
      vector
    }
    val cells = spec.cellsFor(vectors.headOption.fold(0)(_.size))
    val residuals = vectors.map(Quantize.residual(cells, _)._2)
    val largest =
      (vectors.iterator.map(_.toArray) ++ cells.values).flatten.foldLeft(0.0)(_ max _.abs)
    require(
      largest <= LargestValue,
      s"Values up to $largest are too large for codebooks, which hold floats"
    )
    spec.requireDistinct(vectors.distinct.length, count)
    val width = residuals.head.length / spec.subspaces
    Array.tabulate(spec.subspaces) { at =>
      val slices = residuals.map(it => Vectors.dense(it.slice(at * width, (at + 1) * width)))
      val model = new KMeans().setK(Codes).setSeed(spec.seed).run(context.parallelize(slices.toSeq))
      val centers = model.clusterCenters.padTo(Codes, model.clusterCenters.head)
      centers.flatMap(_.toArray.map(_.toFloat.toDouble))
    }
  }
}
