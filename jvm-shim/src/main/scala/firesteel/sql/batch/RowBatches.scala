package firesteel.sql.batch

import java.util.Arrays

import scala.collection.mutable.ArrayBuffer
import scala.util.control.NonFatal

import org.apache.spark.TaskContext
import org.apache.spark.firesteelbridge.CoreBridge
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.UnsafeRow
import org.apache.spark.unsafe.Platform

/**
 * Reads `input` a batch ahead, lets `complete` write into copies of the rows, and then gives those.
 * An error of the input waits until the rows before it have been taken, since a limit may never reach it.
 *
 * @param spareBytes how much longer each copy is than its original
 */
private[batch] final class RowBatches(input: Iterator[InternalRow], spareBytes: Int)(
    complete: Array[UnsafeRow] => Unit
) extends Iterator[UnsafeRow] {
  import RowBatches._

  private val task = TaskContext.get()
  private var batch = Array.empty[UnsafeRow]
  private var count, taken = 0
  private var inputError: Option[Throwable] = None

  // Every batch is copied into the same pages, so that it stays in the cache and makes no garbage.
  private val pages = ArrayBuffer.empty[Array[Byte]]
  private var page, used = 0

  override def hasNext: Boolean = {
    // Generated code that gives one row at a time may never ask whether its task was cancelled.
    CoreBridge.killTaskIfInterrupted(task)
    if (taken == count) read()
    taken < count
  }

  override def next(): UnsafeRow = {
    if (taken == count && !hasNext) throw new NoSuchElementException
    taken += 1
    batch(taken - 1)
  }

  private def read(): Unit = {
    batch = new Array((4 * batch.length).max(FirstBatchRows).min(MaxBatchRows))
    count = 0
    taken = 0
    page = 0
    used = 0
    var total = 0L
    try
      while (inputError.isEmpty && count < batch.length && total < MaxBytes && input.hasNext) {
        batch(count) = copyOf(input.next().asInstanceOf[UnsafeRow])
        total += batch(count).getSizeInBytes
        count += 1
        CoreBridge.killTaskIfInterrupted(task)
      }
    catch { case NonFatal(error) => inputError = Some(error) }
    if (count > 0) complete(Arrays.copyOf(batch, count)) else inputError.foreach(throw _)
  }

  private def copyOf(row: UnsafeRow): UnsafeRow = {
    val size = Math.addExact(row.getSizeInBytes, spareBytes)
    val copy = new UnsafeRow(row.numFields)
    if (size > PageBytes) copy.pointTo(new Array[Byte](size), size)
    else {
      if (size > PageBytes - used) {
        page += 1
        used = 0
      }
      if (page == pages.length) pages += new Array(PageBytes)
      copy.pointTo(pages(page), Platform.BYTE_ARRAY_OFFSET.toLong + used, size)
      used += size
    }
    row.writeToMemory(copy.getBaseObject, copy.getBaseOffset)
    copy
  }
}

private object RowBatches {

  /** Batches start small, so that `show` and `limit` read little more than they need. */
  private val FirstBatchRows = 32
  private val MaxBatchRows = 4096
  private val MaxBytes = 2 << 20

  /** G1 may mark the whole heap whenever it allocates an array of twice this size. */
  private val PageBytes = 256 << 10
}
