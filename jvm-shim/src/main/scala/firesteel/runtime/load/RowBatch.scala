package firesteel.runtime.load

import java.nio.ByteBuffer

import org.apache.spark.sql.catalyst.util.ArrayData
import org.apache.spark.sql.types.{DataType, DoubleType, FloatType, IntegerType}
import org.apache.spark.unsafe.Platform

import firesteel.jni.{DirectBuffers, Library}

/**
 * Gathers rows in direct buffers, and offers them to `consume` whenever those are full. That returns
 * how many of the last rows it has left, and gets them again with the next ones.
 */
private[firesteel] final class RowBatch(format: RowFormat)(consume: RowBatch.Full => Int)
    extends AutoCloseable {
  import RowBatch._

  private val valueType = if (format.holdsFloats) FloatType else DoubleType
  private val valueBytes = NumberArrays.bytesOf(valueType)
  private val entries = new BatchArray(entryBuffers)
  private val values = new BatchArray(valueBuffers)
  private val indices = new BatchArray(indexBuffers)
  private val weights, labels = new BatchArray(doubleBuffers)
  private val isWeighted = format.isWeighted
  private var columns = 0

  def addDense(row: ArrayData, weight: Double): Unit =
    add(row.numElements(), DenseRow, row, weight)

  def addSparse(size: Int, at: ArrayData, row: ArrayData, weight: Double): Unit = {
    add(size, row.numElements(), row, weight)
    indices.copy(at, IntegerType)
  }

  /**
   * The dense row that was added last is in the record at `start`, after a `heading` of so many
   * bytes. Adds up to `most` of the next records that have the same heading, and returns how many.
   */
  def addAlike(bytes: Array[Byte], start: Int, stride: Int, heading: Int, most: Int): Int = {
    val rowBytes = columns * valueBytes
    val room = if (rowBytes == 0) 0 else most.min(entries.room / 4).min(values.room / rowBytes)
    if (room == 0) 0
    else {
      val count = Library.get
        .copyAlike(bytes, start, stride, heading, rowBytes, room, values.buffer, values.used)
      values.claim(count * rowBytes)
      Platform.setMemory(entries.claim(4 * count), DenseRow.toByte, 4L * count)
      count
    }
  }

  /** Labels the row that was added last. */
  def addLabel(label: Double): Unit = Platform.putDouble(null, labels.claim(8), label)

  /** Offers the rows as the last ones, so that none is left. */
  def flush(): Unit = offer(next = -1)

  override def close(): Unit = Seq(entries, values, indices, weights, labels).foreach(_.close())

  private def add(size: Int, entryCount: Int, row: ArrayData, weight: Double): Unit = {
    val count = row.numElements()
    if (entries.room == 0 || count.toLong * valueBytes > values.room) offer(count)
    columns = size
    Platform.putInt(null, entries.claim(4), entryCount)
    values.copy(row, valueType)
    if (isWeighted) Platform.putDouble(null, weights.claim(8), weight)
  }

  private def offer(next: Int): Unit = if (entries.used > 0) {
    val left = consume(
      new Full(columns, entries.all, values.all, indices.all, weights.all, labels.all, next)
    )
    val counts = (1 to left).map(back => entries.buffer.getInt(entries.used - 4 * back))
    val sparseEntries = counts.filter(_ != DenseRow).sum
    entries.keepLast(4 * left)
    values.keepLast((counts.count(_ == DenseRow) * columns + sparseEntries) * valueBytes)
    indices.keepLast(4 * sparseEntries)
    Seq(weights, labels).foreach(array => array.keepLast(array.used.min(8 * left)))
  }
}

private[firesteel] object RowBatch {

  /** Holds the arguments of `Library.loadRows` that describe one batch. */
  final class Full(
      val columns: Int,
      val entries: ByteBuffer,
      val values: ByteBuffer,
      val indices: ByteBuffer,
      val weights: ByteBuffer,
      val labels: ByteBuffer,
      val next: Int
  )

  private final val DenseRow = -1

  // Buffers of any size give the same blocks. With these, no row is left over and has to be moved.
  private lazy val capacity = Library.get.blockCapacity()
  private lazy val entryBuffers = new DirectBuffers(capacity(0) * 4)
  private lazy val doubleBuffers = new DirectBuffers(capacity(0) * 8)
  private lazy val valueBuffers = new DirectBuffers(capacity(1))
  private lazy val indexBuffers = new DirectBuffers(capacity(1) / 2)

  /** Holds one array of a batch. It takes a buffer when it is first written. */
  private final class BatchArray(buffers: DirectBuffers) {
    var buffer: ByteBuffer = DirectBuffers.allocate(0)
    var used, room: Int = 0
    private var address = 0L

    /** Returns the address of the next `bytes`, which the caller must write. */
    def claim(bytes: Int): Long = {
      if (bytes > room) grow(Math.addExact(used, bytes).max(2 * used))
      used += bytes
      room -= bytes
      address + used - bytes
    }

    def copy(array: ArrayData, kind: DataType): Unit = {
      val bytes = Math.multiplyExact(array.numElements(), NumberArrays.bytesOf(kind))
      NumberArrays.copy(array, kind, null, claim(bytes))
    }

    def all: ByteBuffer = buffer.limit(used).asInstanceOf[ByteBuffer]

    def keepLast(bytes: Int): Unit = {
      Platform.copyMemory(null, address + used - bytes, null, address, bytes.toLong)
      room += used - bytes
      used = bytes
    }

    def close(): Unit = buffers.giveBack(buffer)

    private def grow(bytes: Int): Unit = {
      val larger = if (bytes <= buffers.bytes) buffers.take() else DirectBuffers.allocate(bytes)
      val start = Library.get.addressOf(larger)
      Platform.copyMemory(null, address, null, start, used.toLong)
      close()
      buffer = larger
      address = start
      room = larger.capacity - used
    }
  }
}
