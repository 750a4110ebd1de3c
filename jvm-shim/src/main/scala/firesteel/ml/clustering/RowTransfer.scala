package firesteel.ml.clustering

import java.nio.{ByteBuffer, ByteOrder, DoubleBuffer}

import org.apache.spark.ml.clustering.KMeansModel

/**
 * Moves rows of doubles to or from Python in pieces, since py4j cannot carry 256 MiB in one call.
 * The pieces are the rows' values in order, little-endian. This is not part of Firesteel's API.
 */
private[firesteel] final class RowTransfer(val rows: Array[Array[Double]]) {
  private var row = 0
  private var column = 0

  /** Returns the length of each row, as little-endian ints. */
  def lengths: Array[Byte] = {
    val bytes = RowTransfer.buffer(new Array(4 * rows.length))
    rows.foreach(row => bytes.putInt(row.length))
    bytes.array
  }

  def read(values: Int): Array[Byte] = {
    val piece = new Array[Byte](8 * values)
    move(piece)(_.put(_, _, _))
    piece
  }

  def write(piece: Array[Byte]): Unit = move(piece)(_.get(_, _, _))

  private def move(
      piece: Array[Byte]
  )(copy: (DoubleBuffer, Array[Double], Int, Int) => Any): Unit = {
    val values = RowTransfer.buffer(piece).asDoubleBuffer
    while (values.hasRemaining) {
      val count = values.remaining.min(rows(row).length - column)
      copy(values, rows(row), column, count)
      column += count
      if (column == rows(row).length) {
        row += 1
        column = 0
      }
    }
  }
}

private[firesteel] object RowTransfer {

  /** Makes room for rows of these `lengths`, which are little-endian ints. */
  def ofLengths(lengths: Array[Byte]): RowTransfer = {
    val ints = buffer(lengths).asIntBuffer
    new RowTransfer(Array.fill(ints.remaining)(new Array[Double](ints.get)))
  }

  def ofCenters(model: KMeansModel): RowTransfer = new RowTransfer(
    model.clusterCenters.map(_.toArray)
  )

  private def buffer(bytes: Array[Byte]): ByteBuffer =
    ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN)
}
