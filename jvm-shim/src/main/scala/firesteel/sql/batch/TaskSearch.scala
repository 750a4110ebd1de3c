package firesteel.sql.batch

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.UnsafeRow
import org.apache.spark.sql.types.{DataType, StructType}

import firesteel.runtime.conf.Settings
import firesteel.runtime.load.{BadRow, RowBatch, RowFormat, RowReader, RowRules}
import firesteel.sql.nearest.Distances

/**
 * Runs `search` on one partition. Each row has the features in its first field, and gets the result
 * in its last. That stays null for a row that the JVM must handle.
 *
 * @param isCaught whether the first field is a [[Caught]] of the features
 */
private[batch] final class TaskSearch(
    search: Search,
    features: DataType,
    isCaught: Boolean,
    settings: Settings
) {
  private val rules = RowRules.ofAnyWidth(needsDirection = false)
  private val format = RowFormat(new StructType().add("features", features), rules)
  private val shared = SharedSearch.ofTask(search, settings)
  private lazy val distances = new Distances(search.centers.value)
  private val caught = new UnsafeRow(Caught.Fields)
  private val attempts = new NativeAttempts(search.name, settings)

  /** `count` is told how many rows each batch has, and how many of them got a result. */
  def run(input: Iterator[InternalRow])(count: (Int, Int) => Unit): Iterator[UnsafeRow] =
    new RowBatches(input, search.resultBytes)(batch => count(batch.length, complete(batch)))

  /** Returns a row whose first field has the features themselves. It is valid until the next call. */
  private def holderOf(row: UnsafeRow): UnsafeRow =
    if (!isCaught) row
    else {
      val place = row.getLong(0)
      caught.pointTo(row.getBaseObject, row.getBaseOffset + (place >> 32), place.toInt)
      caught
    }

  /** Returns how many rows got a result. */
  private def complete(batch: Array[UnsafeRow]): Int = {
    var hasNull = false
    var bytes = 0L
    var at = 0
    while (at < batch.length) {
      val row = batch(at)
      hasNull |= holderOf(row).isNullAt(0)
      // The low half of a field's word is the length of its value.
      bytes += row.getLong(0).toInt
      at += 1
    }
    val rows = if (hasNull) batch.filterNot(holderOf(_).isNullAt(0)) else batch
    if (attempts.hasFailed || !shared.isWorthIt(rows.length, bytes)) 0
    else
      attempts {
        // The library refuses a whole batch for one bad row, so the good ones get a second try.
        lazy val good = rows.filter(isGood)
        if (searched(rows)) rows.length else if (searched(good)) good.length else 0
      }.getOrElse(0)
  }

  private def isGood(row: UnsafeRow): Boolean =
    distances.read(holderOf(row).get(0, features), format.holdsFloats) && distances.problem.isEmpty

  // The buffers go back after each batch, since a task can end while another thread reads its rows.
  private def searched(rows: Array[UnsafeRow]): Boolean = {
    var done = 0
    val batch = new RowBatch(format)({ full =>
      val waiting = if (done == 0) rows else rows.drop(done)
      val count = search.run(shared.handle, full, format.holdsFloats, waiting)
      if (count == 0) throw new BadRow("The batch has a bad row", done.toLong, BadRow.Value)
      done += count
      0
    })
    try {
      val reader = new RowReader(format, batch)
      var at = 0
      while (at < rows.length) {
        reader.read(holderOf(rows(at)))
        at += 1
      }
      batch.flush()
      true
    } catch { case _: BadRow => false }
    finally batch.close()
  }
}
