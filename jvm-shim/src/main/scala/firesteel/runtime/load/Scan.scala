package firesteel.runtime.load

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow

/** Holds the input in the form that is quickest to read. A chunk is one row or several. */
private[runtime] final case class Scan[Chunk <: AnyRef](
    chunks: RDD[Chunk],
    decoder: Scan.Decoder[Chunk]
)

private[runtime] object Scan {

  /** A new form of input implements this. It travels with the tasks. */
  private[runtime] trait Decoder[Chunk] extends Serializable {
    def read(chunk: Chunk, into: RowReader): Unit
  }

  def ofRows(rows: RDD[InternalRow]): Scan[InternalRow] = Scan(rows, RowDecoder)

  private object RowDecoder extends Decoder[InternalRow] {
    override def read(row: InternalRow, into: RowReader): Unit = into.read(row)
  }
}
