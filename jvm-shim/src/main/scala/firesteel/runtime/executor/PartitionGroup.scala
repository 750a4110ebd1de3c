package firesteel.runtime.executor

import firesteel.runtime.rpc.{ExecutorRef, LoadedPartition}

/** Lists the partitions of one executor that one native worker answers for. */
private[runtime] final case class PartitionGroup(
    executor: ExecutorRef,
    indices: Vector[Int],
    handles: Vector[Long]
)

private[runtime] object PartitionGroup {
  def of(partitions: Seq[LoadedPartition]): PartitionGroup = PartitionGroup(
    partitions.head.executor,
    partitions.map(_.index).toVector,
    partitions.map(_.handle).toVector
  )
}
