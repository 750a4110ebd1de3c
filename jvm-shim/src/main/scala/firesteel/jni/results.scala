package firesteel.jni

// The library constructs these. It checks their constructors when it is loaded.

/** Says how far a plan has come. `cost` is NaN until an iteration has ended. */
private[firesteel] final case class Progress(
    phase: String,
    iteration: Int,
    cost: Double,
    isDone: Boolean
)

/** Counts the work that a worker has `done`, against what brute force would have done. */
private[firesteel] final case class Effort(instructionSet: String, done: Long, possible: Long)

/** Counts this process's live handles, and the bytes that it has used of its budget's `limit`. */
private[firesteel] final case class MemoryUse(handles: Long, used: Long, peak: Long, limit: Long)

/** The library had an error, panicked or ran out of memory. Trying again does not help. */
private[firesteel] class NativeException(message: String) extends RuntimeException(message)

/** Memory that cannot spill does not fit the budget. A budget of `enough` bytes would hold it. */
private[firesteel] final class OverBudgetException(problem: String, val enough: Long)
    extends NativeException(problem)

/** The input has a row that the user must fix. `row` counts from 0 within its partition. */
private[firesteel] final class BadRowException(
    problem: String,
    val row: Long,
    val kind: Int = BadRowException.Features
) extends NativeException(problem)

/** Numbers the kinds of bad row. The library has the same numbers. */
private[firesteel] object BadRowException {

  /** The features are null, not finite, or of the wrong length. */
  final val Features = 0

  /** The weight is null, negative or not finite. */
  final val Weight = 1

  /** The features are all zero, so the cosine distance is not defined. */
  final val ZeroVector = 2
}

/** A link failed; `peer` is the rank at fault, or -1 if it cannot be set up in this process. */
private[firesteel] final class LinkException(message: String, val peer: Int)
    extends RuntimeException(message)
