package firesteel.runtime.load

import java.nio.ByteBuffer

import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData
import org.apache.spark.unsafe.Platform

import firesteel.jni.{DirectBuffers, Library}

/**
 * Gathers rows in direct buffers, and hands each full batch to `consume`.
 *
 * In a load a batch becomes a block, and the content hash follows the blocks, so where batches are cut
 * depends on the rows alone.
 */
private[firesteel] final class RowBatch(format: RowFormat)(consume: RowBatch.Full => Unit)
    extends AutoCloseable {
  import RowBatch._

  private val valueBytes = if (format.holdsFloats) 4 else 8
  private val entries = new BatchArray(entryBuffers)
  private val values = new BatchArray(valueBuffers)
  private val indices = new BatchArray(indexBuffers)
  private val weights = if (format.isWeighted) new BatchArray(weightBuffers) else null
  private val labels = if (format.isLabelled) new BatchArray(labelBuffers) else null
  private var columns = 0
  private var rows = 0

  def addDense(row: UnsafeArrayData, weight: Double): Unit =
    add(row.numElements, DenseRow, row, weight)

  def addSparse(size: Int, at: UnsafeArrayData, row: UnsafeArrayData, weight: Double): Unit = {
    add(size, row.numElements, row, weight)
    indices.copy(at, 4)
  }

  /**
   * The dense row that was added last is in the record at `start`, after a `heading` of so many
   * bytes. Adds up to `most` of the next records that have the same heading, and returns how many.
   */
  def addAlike(bytes: Array[Byte], start: Int, stride: Int, heading: Int, most: Int): Int = {
    val rowBytes = columns * valueBytes
    val room =
      if (rowBytes == 0) 0
      else most.min(MostRows - rows).min((MostValueBytes - values.used) / rowBytes)
    if (room <= 0) 0
    else {
      val count = values.fill(rowBytes) {
        Library.get.copyAlike(bytes, start, stride, heading, rowBytes, room, _, _)
      }
      Platform.setMemory(entries.claim(4 * count), DenseRow.toByte, 4L * count)
      rows += count
      count
    }
  }

  /** Labels the row that was added last. */
  def addLabel(label: Double): Unit = Platform.putDouble(null, labels.claim(8), label)

  def flush(): Unit = if (rows > 0) {
    rows = 0
    def optional(array: BatchArray) = if (array == null) null else array.drain()
    consume(
      new Full(
        columns,
        entries.drain(),
        values.drain(),
        indices.drain(),
        optional(weights),
        optional(labels)
      )
    )
  }

  override def close(): Unit =
    Seq(entries, values, indices, weights, labels).flatMap(Option(_)).foreach(_.close())

  private def add(size: Int, entryCount: Int, row: UnsafeArrayData, weight: Double): Unit = {
    if (rows == MostRows || values.used + row.numElements.toLong * valueBytes > MostValueBytes) {
      flush()
    }
    columns = size
    rows += 1
    Platform.putInt(null, entries.claim(4), entryCount)
    values.copy(row, valueBytes)
    if (weights != null) Platform.putDouble(null, weights.claim(8), weight)
  }
}

private[firesteel] object RowBatch {

  /** The buffers of one batch, each up to its limit. `weights` and `labels` may be null. */
  final class Full(
      val columns: Int,
      val entries: ByteBuffer,
      val values: ByteBuffer,
      val indices: ByteBuffer,
      val weights: ByteBuffer,
      val labels: ByteBuffer
  )

  // As in native/blocks/src/batch.rs.
  private final val DenseRow = -1
  private final val MostRows = 1 << 18
  private final val MostValueBytes = 4 << 20

  private val entryBuffers = new DirectBuffers(MostRows * 4)
  private val valueBuffers = new DirectBuffers(MostValueBytes)
  private val indexBuffers = new DirectBuffers(MostValueBytes / 2)
  private val weightBuffers = new DirectBuffers(MostRows * 8)
  private val labelBuffers = new DirectBuffers(MostRows * 8)

  /** One array of a batch. It takes a buffer when it is first written. */
  private final class BatchArray(buffers: DirectBuffers) {
    private var buffer: ByteBuffer = DirectBuffers.allocate(0)
    private var address = 0L
    private var capacity = 0
    var used: Int = 0

    /** The address of the next `bytes`, which the caller must write. */
    def claim(bytes: Int): Long = {
      if (bytes > capacity - used) makeRoom(bytes)
      used += bytes
      address + used - bytes
    }

    def copy(array: UnsafeArrayData, elementBytes: Int): Unit = {
      val bytes = Math.multiplyExact(array.numElements, elementBytes)
      val header = UnsafeArrayData.calculateHeaderPortionInBytes(array.numElements)
      val first = array.getBaseOffset + header
      Platform.copyMemory(array.getBaseObject, first, null, claim(bytes), bytes.toLong)
    }

    /** Lets `write` put items of so many `bytes` at an offset of the buffer, and count them. */
    def fill(bytes: Int)(write: (ByteBuffer, Int) => Int): Int = {
      val count = write(buffer, used)
      used += count * bytes
      count
    }

    def drain(): ByteBuffer = {
      buffer.limit(used)
      used = 0
      buffer
    }

    def close(): Unit = buffers.giveBack(buffer)

    /** Only the first row of a batch can be too large for a buffer. */
    private def makeRoom(bytes: Int): Unit = {
      assert(used == 0)
      close()
      buffer = if (bytes <= buffers.bytes) buffers.take() else DirectBuffers.allocate(bytes)
      address = Library.get.addressOf(buffer)
      capacity = buffer.capacity
    }
  }
}
