package firesteel.runtime.gang

import firesteel.jni.Transport
import firesteel.runtime.conf.TaskSlots
import firesteel.runtime.executor.PartitionGroup
import firesteel.runtime.rpc.SavedPlan

/**
 * Describes the ranks of one attempt in order, with the task slots of each. A lone rank has no
 * transport. The token tells the attempt's messages from any other's.
 */
private[gang] final case class Gang(
    attempt: Int,
    groups: Vector[PartitionGroup],
    slots: Vector[TaskSlots],
    transport: Option[Transport],
    token: Array[Byte],
    savedPlan: SavedPlan
)
