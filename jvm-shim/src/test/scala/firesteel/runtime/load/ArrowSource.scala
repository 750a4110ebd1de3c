package firesteel.runtime.load

import java.util.{Collections, Map => JavaMap, Set => JavaSet}

import org.apache.arrow.memory.RootAllocator
import org.apache.arrow.vector.Float4Vector
import org.apache.arrow.vector.complex.ListVector
import org.apache.arrow.vector.types.Types.MinorType
import org.apache.arrow.vector.types.pojo.FieldType
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.connector.catalog._
import org.apache.spark.sql.connector.expressions.Transform
import org.apache.spark.sql.connector.read.{Scan => SparkScan, _}
import org.apache.spark.sql.types.{ArrayType, FloatType, StructType}
import org.apache.spark.sql.util.CaseInsensitiveStringMap
import org.apache.spark.sql.vectorized.{ArrowColumnVector, ColumnarBatch}

/**
 * Gives one Arrow batch of 100 arrays of 21 floats, which count up from 0. The element that the
 * option `null` names is null. Its reader must free the batch, as Spark does.
 */
class ArrowSource extends TableProvider with Table with SupportsRead {
  override def name: String = "arrow"
  override def schema: StructType = new StructType().add("features", ArrayType(FloatType))
  override def inferSchema(options: CaseInsensitiveStringMap): StructType = schema

  override def getTable(s: StructType, t: Array[Transform], o: JavaMap[String, String]): Table =
    this

  override def capabilities: JavaSet[TableCapability] =
    Collections.singleton(TableCapability.BATCH_READ)

  override def newScanBuilder(options: CaseInsensitiveStringMap): ScanBuilder =
    () => new ArrowScan(schema, options.getInt("null", -1))
}

private class ArrowScan(override val readSchema: StructType, hole: Int)
    extends SparkScan
    with Batch
    with InputPartition
    with PartitionReaderFactory {
  override def toBatch: Batch = this
  override def planInputPartitions(): Array[InputPartition] = Array(this)
  override def createReaderFactory(): PartitionReaderFactory = this
  override def supportColumnarReads(partition: InputPartition): Boolean = true

  override def createReader(partition: InputPartition): PartitionReader[InternalRow] =
    throw new UnsupportedOperationException("this source has only columns")

  override def createColumnarReader(partition: InputPartition): PartitionReader[ColumnarBatch] = {
    val lists = ListVector.empty("features", new RootAllocator)
    val element = FieldType.nullable(MinorType.FLOAT4.getType)
    val floats = lists.addOrGetVector[Float4Vector](element).getVector
    lists.allocateNew()
    for (row <- 0 until 100) {
      lists.startNewValue(row)
      for (at <- 21 * row until 21 * (row + 1) if at != hole) floats.setSafe(at, at.toFloat)
      lists.endValue(row, 21)
    }
    lists.setValueCount(100)
    new PartitionReader[ColumnarBatch] {
      private val once =
        Iterator.single(new ColumnarBatch(Array(new ArrowColumnVector(lists)), 100))
      override def next(): Boolean = {
        require(once.hasNext || lists.getValueCount == 0, "the batch was not freed")
        once.hasNext
      }
      override def get(): ColumnarBatch = once.next()
      override def close(): Unit = lists.close()
    }
  }
}
