package firesteel.runtime

import org.apache.spark.{Partition, SparkContext, TaskContext}
import org.apache.spark.rdd.RDD

/**
 * Runs `work` once for each item, on its holder if Spark can, and yields the encoded reports. It
 * has no parent, so the input's lineage neither travels with its tasks nor restricts them.
 */
private[runtime] final class PlacedRDD[T](
    context: SparkContext,
    @transient private val items: Seq[(Holder, T)],
    work: T => Report
) extends RDD[Array[Byte]](context, Nil) {

  override protected def getPartitions: Array[Partition] =
    items.zipWithIndex.map { case ((holder, item), index) =>
      PlacedRDD.Place(index, holder, item): Partition
    }.toArray

  override protected def getPreferredLocations(partition: Partition): Seq[String] = {
    val holder = place(partition).holder
    Seq(s"executor_${holder.host}_${holder.id}")
  }

  override def compute(partition: Partition, task: TaskContext): Iterator[Array[Byte]] =
    Iterator.single(Mailbox.get.encode(work(place(partition).item)))

  private def place(partition: Partition): PlacedRDD.Place[T] =
    partition.asInstanceOf[PlacedRDD.Place[T]]
}

private object PlacedRDD {
  private final case class Place[T](index: Int, holder: Holder, item: T) extends Partition
}
