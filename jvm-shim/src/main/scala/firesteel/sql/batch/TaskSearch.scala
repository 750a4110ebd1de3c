package firesteel.sql.batch

import scala.util.control.NonFatal

import org.apache.spark.{InterruptibleIterator, SparkException, TaskContext, TaskKilledException}
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.UnsafeRow
import org.apache.spark.sql.types.{DataType, StructType}

import firesteel.Logging.Log
import firesteel.runtime.conf.Settings
import firesteel.runtime.load.{BadRow, RowBatch, RowFormat, RowReader, RowRules}
import firesteel.sql.nearest.Distances

/**
 * Runs `search` on one partition. Each row has the features in its first field, and gets the result
 * in its last. That stays null for a row that the JVM must handle.
 *
 * @param isAttempt whether the first field is an [[Attempt]] at the features
 */
private[batch] final class TaskSearch(
    search: Search,
    features: DataType,
    isAttempt: Boolean,
    settings: Settings
) {
  private val rules = RowRules.ofAnyWidth(needsDirection = false)
  private val format = RowFormat(new StructType().add("features", features), rules)
  private val shared = SharedSearch.ofTask(search, settings)
  private lazy val distances = new Distances(search.centers.value)
  private var hasFailed = false

  /** `count` is told how many rows each batch has, and how many of them got a result. */
  def run(input: Iterator[InternalRow])(count: (Int, Int) => Unit): Iterator[UnsafeRow] = {
    // Generated code that gives one row at a time may never ask whether its task was cancelled.
    def interruptible[T](rows: Iterator[T]) = new InterruptibleIterator(TaskContext.get(), rows)
    interruptible(new RowBatches(interruptible(input), search.resultBytes)({ batch =>
      count(batch.length, complete(batch.filterNot(holderOf(_).isNullAt(0))))
    }))
  }

  /** Returns the row whose first field has the features themselves. */
  private def holderOf(row: UnsafeRow): UnsafeRow = if (isAttempt) Attempt.structAt(row, 0) else row

  /** Returns how many rows got a result. */
  private def complete(rows: collection.IndexedSeq[UnsafeRow]): Int = {
    // The low half of a field's word is the length of its value.
    var bytes = 0L
    rows.foreach(bytes += _.getLong(0).toInt)
    if (hasFailed || !shared.isWorthIt(rows.length, bytes)) 0
    else
      try {
        // The library refuses a whole batch for one bad row, so the good ones get a second try.
        lazy val good = rows.filter(isGood)
        if (searched(rows)) rows.length else if (searched(good)) good.length else 0
      } catch {
        case killed: TaskKilledException => throw killed
        case error @ (NonFatal(_) | _: LinkageError) =>
          val problem = s"Firesteel cannot run ${search.name} natively: ${error.getMessage}"
          if (settings.strict) {
            throw new SparkException(
              s"$problem. spark.firesteel.strict forbids falling back",
              error
            )
          }
          if (!TaskSearch.hasWarned) Log.warn(s"$problem. This executor runs it in the JVM")
          TaskSearch.hasWarned = true
          hasFailed = true
          0
      }
  }

  private def isGood(row: UnsafeRow): Boolean =
    distances.read(holderOf(row).get(0, features), format.holdsFloats) && distances.problem.isEmpty

  // The buffers go back after each batch, since a task can end while another thread reads its rows.
  private def searched(rows: collection.IndexedSeq[UnsafeRow]): Boolean = {
    val waiting = rows.iterator
    var areGood = true
    val batch = new RowBatch(format)({ full =>
      areGood &&= search.run(shared.handle, full, format.holdsFloats, waiting)
    })
    try {
      val reader = new RowReader(format, batch)
      rows.foreach(row => reader.read(holderOf(row)))
      batch.flush()
      areGood
    } catch { case _: BadRow => false }
    finally batch.close()
  }
}

private object TaskSearch {
  @volatile private var hasWarned = false
}
