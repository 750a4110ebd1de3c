package firesteel.ml.stat.moments

import java.util.Arrays

import org.apache.spark.sql.catalyst.InternalRow

import firesteel.Logging.Log
import firesteel.ml.common.{FitInput, JobDescriptions}
import firesteel.runtime.{SinglePass, StreamedRows}
import firesteel.runtime.failure.Unsupported
import firesteel.runtime.load.{RowRules, VectorBuffer, VectorStruct}
import firesteel.runtime.load.VectorStruct.VectorFields

/** Holds the mean and the sample standard deviation of each column. */
private[ml] final case class ColumnMoments(rows: Long, mean: Array[Double], std: Array[Double])

/** Makes one pass over Spark's own rows, which is too cheap to repay a copy in native memory. */
private[ml] object ColumnMoments {

  /** A `Left` describes an input that only stock has code for. */
  private type Supported[T] = Either[String, T]

  /**
   * Holds the moments of one partition's columns from `first` on. A slice of zeros is left out,
   * except for the first, which counts the partition's rows.
   */
  private final case class Slice(rows: Long, width: Int, first: Int, moments: RunningMoments)

  private val SliceColumns = 4096
  private val Ragged = "vectors of different lengths"

  def of(input: FitInput, column: String, step: String): ColumnMoments = {
    val result = JobDescriptions.using(input, "column moments") { jobs =>
      jobs.describe("reading rows")
      val source = input.source(RowRules.ofAnyWidth(needsDirection = false))
      StreamedRows.run(input.context, input.settings, step, source)(Pass)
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
    private val view = new VectorStruct
    private val vector = new VectorBuffer
    private var moments = new RunningMoments(0)
    private var rows = 0L
    var problem: Option[String] = None

    def read(row: InternalRow): Unit =
      if (row.isNullAt(0)) problem = Some("null vectors")
      else readVector(row.getStruct(0, VectorFields))

    /** A short dense vector is read where it lies, since copying it would take longer. */
    private def readVector(struct: InternalRow): Unit =
      if (view.read(struct).isEmpty && !view.isSparse && view.size <= 8) {
        if (hasWidth(view.size)) {
          var column = 0
          while (column < view.size) {
            moments.add(column, view.values.getDouble(column))
            column += 1
          }
          rows += 1
        }
      } else if (!vector.read(struct)) {
        problem = Some("vectors whose indices do not fit their values")
      } else if (hasWidth(vector.size)) {
        var entry = 0
        while (entry < vector.count) {
          moments.add(vector.columnOf(entry), vector.values(entry))
          entry += 1
        }
        rows += 1
      }

    def slices: Iterator[Supported[Slice]] =
      Iterator
        .range(0, moments.columns, SliceColumns)
        .map(at => Slice(rows, moments.columns, at, moments.slice(at, at + SliceColumns)))
        .collect { case slice if slice.first == 0 || !slice.moments.isEmpty => Right(slice) }

    private def hasWidth(width: Int): Boolean = {
      if (width <= 0) problem = Some("vectors without columns")
      else if (rows == 0) moments = new RunningMoments(width)
      else if (width != moments.columns) problem = Some(Ragged)
      problem.isEmpty
    }
  }
}
