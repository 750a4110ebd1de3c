package firesteel.jni

// The library constructs these, by name: a change here is a change of the ABI.

/** Where a plan stands. `cost` is NaN until an iteration has ended. */
private[firesteel] final case class Progress(
    phase: String,
    iteration: Int,
    cost: Double,
    isDone: Boolean
)

/** How much of the work that brute force would do a worker has done, and on which kernel. */
private[firesteel] final case class Effort(instructionSet: String, done: Long, possible: Long)

/** The live handles of this process, and the bytes of its budget. */
private[firesteel] final case class MemoryUse(handles: Long, used: Long, peak: Long, limit: Long)

/** An error or a panic in the library. Trying again does not help. */
private[firesteel] class NativeException(message: String) extends RuntimeException(message)

/** A row that the user has to mend, counted from 0 within its partition. */
private[firesteel] final class BadRowException(problem: String, val row: Long)
    extends NativeException(problem)

/** UCX failed; `peer` is the rank at fault, or -1 if UCX cannot be set up in this process. */
private[firesteel] final class LinkException(message: String, val peer: Int)
    extends RuntimeException(message)
