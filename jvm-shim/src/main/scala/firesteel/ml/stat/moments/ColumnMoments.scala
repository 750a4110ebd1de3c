package firesteel.ml.stat.moments

import java.util.Arrays

import org.apache.spark.sql.Dataset
import org.apache.spark.sql.catalyst.InternalRow

import firesteel.Logging.Log
import firesteel.ml.common.JobDescriptions
import firesteel.runtime.{SinglePass, StreamedRows}
import firesteel.runtime.conf.Settings
import firesteel.runtime.failure.Unsupported
import firesteel.runtime.load.RowRules
import firesteel.runtime.load.VectorStruct._

/** The mean and the sample standard deviation of each column. */
private[ml] final case class ColumnMoments(rows: Long, mean: Array[Double], std: Array[Double])

/** One pass over Spark's own rows. It is so cheap that a copy in native memory would not pay. */
private[ml] object ColumnMoments {

  /** On the left is what only stock has code for. */
  private type Supported[T] = Either[String, T]

  /** Some columns of one partition, from `first` on. Each partition with rows has the first slice. */
  private final case class Slice(rows: Long, width: Int, first: Int, moments: RunningMoments)

  private val SliceColumns = 4096
  private val Ragged = "vectors of different lengths"

  def of(dataset: Dataset[_], column: String, step: String, settings: Settings): ColumnMoments = {
    val context = dataset.sparkSession.sparkContext
    val anyRows = RowRules.ofAnyWidth(needsDirection = false)
    val result = JobDescriptions.using(context, settings, "column moments") { jobs =>
      jobs.describe("reading rows")
      StreamedRows.run(context, settings, step, VectorColumn.of(dataset, column)(anyRows))(Pass)
    }
    val moments = result.fold(what => throw new Unsupported(s"$what (column $column)"), identity)
    Log.info(s"Firesteel column moments: rows=${moments.rows} columns=${moments.mean.length}")
    moments
  }

  private object Pass extends SinglePass[Supported[Slice], Supported[ColumnMoments]] {

    override def summarize(rows: Iterator[InternalRow]): Iterator[Supported[Slice]] = {
      val reader = new Reader
      while (reader.problem.isEmpty && rows.hasNext) reader.read(rows.next())
      reader.problem.fold(reader.slices)(problem => Iterator.single(Left(problem)))
    }

    override def merge(parts: Iterator[Supported[Slice]]): Supported[ColumnMoments] = {
      var total: RunningMoments = null
      var rows = 0L
      var problem = Option.empty[String]
      while (problem.isEmpty && parts.hasNext) parts.next() match {
        case Left(found) => problem = Some(found)
        case Right(slice) if total != null && slice.width != total.columns => problem = Some(Ragged)
        case Right(slice) =>
          if (total == null) total = new RunningMoments(slice.width)
          if (slice.first == 0) rows += slice.rows
          total.merge(slice.first, slice.moments)
      }
      problem.toLeft(total).flatMap(finish(_, rows))
    }

    private def finish(total: RunningMoments, rows: Long): Supported[ColumnMoments] =
      if (rows == 0) Left("an input without rows")
      else {
        val moments = ColumnMoments(rows, total.mean(rows), total.std(rows))
        val isFinite = Seq(moments.mean, moments.std).forall { values =>
          Arrays.stream(values).allMatch(java.lang.Double.isFinite(_))
        }
        Either.cond(isFinite, moments, "values that are NaN or infinite, or whose squares are")
      }
  }

  private final class Reader {
    private var moments = new RunningMoments(0)
    private var rows = 0L
    var problem: Option[String] = None

    def read(row: InternalRow): Unit =
      if (row.isNullAt(0)) problem = Some("null vectors")
      else {
        val vector = row.getStruct(0, VectorFields)
        if (vector.getByte(KindField) == DenseKind) readDense(vector) else readSparse(vector)
        rows += 1
      }

    def slices: Iterator[Supported[Slice]] =
      Iterator
        .range(0, moments.columns, SliceColumns)
        .map(at => Slice(rows, moments.columns, at, moments.slice(at, at + SliceColumns)))
        .collect { case slice if slice.first == 0 || !slice.moments.isEmpty => Right(slice) }

    private def readDense(vector: InternalRow): Unit = {
      val values = vector.getArray(ValuesField)
      if (values == null) malformed()
      else if (hasWidth(values.numElements())) {
        var column = 0
        while (column < moments.columns) {
          moments.add(column, values.getDouble(column))
          column += 1
        }
      }
    }

    private def readSparse(vector: InternalRow): Unit = {
      val indices = vector.getArray(IndicesField)
      val values = vector.getArray(ValuesField)
      if (indices == null || values == null || indices.numElements() != values.numElements()) {
        malformed()
      } else if (hasWidth(vector.getInt(SizeField))) {
        var entry = 0
        var previous = -1
        while (entry < values.numElements()) {
          val column = indices.getInt(entry)
          if (column <= previous || column >= moments.columns) malformed()
          else moments.add(column, values.getDouble(entry))
          previous = math.max(previous, column)
          entry += 1
        }
      }
    }

    private def hasWidth(width: Int): Boolean = {
      if (width <= 0) problem = Some("vectors without columns")
      else if (rows == 0) moments = new RunningMoments(width)
      else if (width != moments.columns) problem = Some(Ragged)
      problem.isEmpty
    }

    private def malformed(): Unit = problem = Some("vectors whose indices do not fit their values")
  }
}
