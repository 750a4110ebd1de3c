package firesteel.sql.join

import scala.reflect.ClassTag

import org.apache.spark._
import org.apache.spark.firesteelbridge.WholeShuffle
import org.apache.spark.rdd.{RDD, ShuffledRDD}
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.UnsafeRow
import org.apache.spark.sql.execution.{UnsafeExternalRowSorter, UnsafeRowSerializer}
import org.apache.spark.sql.execution.UnsafeExternalRowSorter.PrefixComputer
import org.apache.spark.sql.types.{LongType, StructField, StructType}
import org.apache.spark.util.collection.unsafe.sort.PrefixComparators

/**
 * Moves and sorts rows with Spark's own shuffle and sorter. A row's partition never depends on the
 * order of the rows, so a map task that is repeated sends each row to the same place.
 */
private[join] object Shuffles {
  private final val PageBytes = 2L << 20

  /** Sends each row to the partition that `target` gives for it and its present partition. */
  def move(rows: RDD[UnsafeRow], fields: Int, partitions: Int)(
      target: (UnsafeRow, Int) => Int
  ): RDD[UnsafeRow] = {
    val pairs =
      rows.mapPartitionsWithIndex((index, all) => all.map(it => (target(it, index), it.copy())))
    send(pairs, fields, partitions)
  }

  /** Sends each row to the partition that it comes with. It must not share its memory. */
  def send(pairs: RDD[(Int, UnsafeRow)], fields: Int, partitions: Int): RDD[UnsafeRow] =
    WholeShuffle(pairs) {
      new ShuffledRDD[Int, UnsafeRow, UnsafeRow](_, new HashPartitioner(partitions.max(1)))
        .setSerializer(new UnsafeRowSerializer(fields, null))
    }.map(_._2)

  /** Sorts one partition by `key`, and then by `ties`. It spills, and its rows share their memory. */
  def sort(rows: Iterator[UnsafeRow], fields: Int)(
      key: UnsafeRow => Long,
      ties: (UnsafeRow, UnsafeRow) => Int = (_, _) => 0
  ): Iterator[UnsafeRow] = {
    val prefixes = new PrefixComputer {
      private val prefix = new PrefixComputer.Prefix
      override def computePrefix(row: InternalRow): PrefixComputer.Prefix = {
        prefix.value = key(row.asInstanceOf[UnsafeRow])
        prefix
      }
    }
    val order: Ordering[InternalRow] =
      (a, b) => ties(a.asInstanceOf[UnsafeRow], b.asInstanceOf[UnsafeRow])
    // The sorter reads only the number of fields from this.
    val schema = StructType(Seq.fill(fields)(StructField("", LongType)))
    UnsafeExternalRowSorter
      .create(schema, order, PrefixComparators.LONG, prefixes, PageBytes, false)
      .sort(rows)
      .asInstanceOf[Iterator[UnsafeRow]]
  }

  /**
   * Gives `work` each partition of `left`, and a way to read `right` any number of times.
   *
   * @param partsOf gives the partitions of `right` that each one meets, unless it meets all
   */
  def cross[T: ClassTag](
      left: RDD[UnsafeRow],
      right: RDD[UnsafeRow],
      partsOf: Option[Int => Range] = None
  )(work: (Iterator[UnsafeRow], () => Iterator[UnsafeRow]) => Iterator[T]): RDD[T] = {
    val count = right.getNumPartitions
    val onRight = new OnSome(right, partsOf.getOrElse((_: Int) => 0 until count))
    new Crossed(left, onRight, right.partitions, work)
  }

  private final class Crossed[T: ClassTag](
      left: RDD[UnsafeRow],
      right: OnSome,
      rightParts: Array[Partition],
      work: (Iterator[UnsafeRow], () => Iterator[UnsafeRow]) => Iterator[T]
  ) extends RDD[T](left.context, Seq(new OneToOneDependency(left), right)) {
    override protected def getPartitions: Array[Partition] = left.partitions

    override def compute(part: Partition, task: TaskContext): Iterator[T] = {
      val parts = right.getParents(part.index).map(rightParts)
      work(left.iterator(part, task), () => parts.iterator.flatMap(right.rdd.iterator(_, task)))
    }
  }

  private final class OnSome(parent: RDD[UnsafeRow], partsOf: Int => Range)
      extends NarrowDependency(parent) {

    /** Tasks start at different places, so that they do not all prefer one executor, or fetch from it. */
    override def getParents(partition: Int): Seq[Int] = {
      val parts = partsOf(partition)
      parts.indices.map(at => parts((partition + at) % parts.length))
    }
  }
}
