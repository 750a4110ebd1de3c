package firesteel.runtime.driver

import org.apache.spark.{Partition, SparkContext, TaskContext}
import org.apache.spark.firesteelbridge.CoreBridge
import org.apache.spark.rdd.RDD

import firesteel.runtime.rpc.{ExecutorRef, Mailbox, Report}

/**
 * Runs `work` once for each item, on its executor if Spark can, and yields the encoded reports. It
 * has no parent, so the input's lineage neither travels with its tasks nor restricts them.
 */
private[runtime] final class PlacedRDD[T](
    context: SparkContext,
    @transient private val items: Seq[T],
    @transient private val executorOf: T => ExecutorRef,
    work: T => Report
) extends RDD[Array[Byte]](context, Nil) {

  // An executor that was started for the input's resource profile runs no task of another.
  CoreBridge.resourceProfile(context, executorOf(items.head).id).foreach(withResources)

  override protected def getPartitions: Array[Partition] =
    items.zipWithIndex.map { case (item, index) =>
      PlacedRDD.Place(index, executorOf(item), item): Partition
    }.toArray

  override protected def getPreferredLocations(partition: Partition): Seq[String] = {
    val executor = place(partition).executor
    Seq(s"executor_${executor.host}_${executor.id}")
  }

  override def compute(partition: Partition, task: TaskContext): Iterator[Array[Byte]] =
    Iterator.single(Mailbox.get.encode(work(place(partition).item)))

  private def place(partition: Partition): PlacedRDD.Place[T] =
    partition.asInstanceOf[PlacedRDD.Place[T]]
}

private[runtime] object PlacedRDD {

  /** Asks each of `executors` to run `work` in as many slots as `counts` gives it. */
  def inSlots(
      context: SparkContext,
      executors: Seq[ExecutorRef],
      counts: Seq[Int],
      work: ExecutorRef => Report
  ): PlacedRDD[ExecutorRef] = {
    val places = executors.zip(counts).flatMap { case (it, count) => Seq.fill(count)(it) }
    new PlacedRDD[ExecutorRef](context, places, identity, work)
  }

  private final case class Place[T](index: Int, executor: ExecutorRef, item: T) extends Partition
}
