package firesteel.runtime.load

import java.nio.{ByteBuffer, ByteOrder}

import org.apache.spark.sql.columnar.CachedBatch
import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.execution.adaptive.AdaptiveSparkPlanExec
import org.apache.spark.sql.execution.columnar.{
  DefaultCachedBatch,
  DefaultCachedBatchSerializer,
  InMemoryTableScanExec
}
import org.apache.spark.sql.execution.metric.SQLMetric

/**
 * Reads the features of one batch of Spark's cache where they lie. Spark's own scan generates code
 * and copies each row twice, which is slowest in a new JVM.
 *
 * The bytes are the count of nulls, the nulls' row numbers, and then a record for each other row:
 * its length, and its struct or array in Spark's unsafe form.
 */
private[runtime] final class CachedColumn(bytes: Array[Byte], rows: Int) {
  import CachedColumn.IntBytes

  private val numbers = ByteBuffer.wrap(bytes).order(ByteOrder.nativeOrder)

  def readInto(reader: RowReader): Unit = {
    val nulls = numbers.getInt(0)
    var left = if (nulls == 0) rows else numbers.getInt(IntBytes)
    var at = IntBytes * (1 + nulls)
    var mayBeAlike = true
    while (left > 0) {
      val length = numbers.getInt(at)
      requireLayout(length > 0 && length % 8 == 0 && length <= bytes.length - at - IntBytes)
      reader.readStored(bytes, at + IntBytes, length)
      val stride = IntBytes + length
      var read = 1
      // Only then are all the records that `readAlike` looks at within the array.
      if (mayBeAlike && bytes.length - at == left.toLong * stride) {
        read += reader.readAlike(bytes, at, stride, left - 1)
        // Rows that differ often would each pay for a call that finds none.
        mayBeAlike = read > 1
      }
      at += read * stride
      left -= read
    }
    if (nulls > 0) reader.refuseNull()
    requireLayout(at == bytes.length)
  }

  private def requireLayout(holds: Boolean): Unit =
    if (!holds) throw new IllegalStateException("Spark's cache has a layout that is not known")
}

private[runtime] object CachedColumn {
  private final val IntBytes = 4

  /** Returns the batches of `plan`, if it only reads one column of a cache that has been filled. */
  def scannedBy(plan: SparkPlan): Option[Scan[CachedColumn]] = plan match {
    case adaptive: AdaptiveSparkPlanExec => scannedBy(adaptive.inputPlan)
    case scan: InMemoryTableScanExec if scan.predicates.isEmpty && scan.attributes.length == 1 =>
      val cache = scan.relation.cacheBuilder
      val isPlain = cache.serializer.getClass == classOf[DefaultCachedBatchSerializer]
      if (!isPlain || !cache.isCachedColumnBuffersLoaded) None
      else {
        val column = scan.relation.output.indexWhere(_.exprId == scan.attributes.head.exprId)
        val select = new Select(column, scan.longMetric("numOutputRows"))
        Some(Scan(cache.cachedColumnBuffers.map(select), Decoder))
      }
    case _ => None
  }

  private object Decoder extends Scan.Decoder[CachedColumn] {
    override def read(column: CachedColumn, into: RowReader): Unit = column.readInto(into)
  }

  /** It is a class because Spark reads the bytecode of a closure each time that it gets one. */
  private final class Select(column: Int, outputRows: SQLMetric)
      extends (CachedBatch => CachedColumn)
      with Serializable {

    override def apply(batch: CachedBatch): CachedColumn = {
      outputRows += batch.numRows.toLong
      new CachedColumn(batch.asInstanceOf[DefaultCachedBatch].buffers(column), batch.numRows)
    }
  }
}
