package firesteel.jni

/** Declares the entry points that only the doctor needs. Lists come as one item per line. */
private[firesteel] final class DoctorLibrary private () {

  /** Lists the instruction sets that this CPU has, in one line. */
  @native def instructionSets(): String

  /** Returns the version of the UCX in `bundleDirectory`, or of the system's if that is null. */
  @native def ucxVersion(bundleDirectory: String): String

  // These read a link that is not connected yet.
  @native def linkResources(link: Long): String
  @native def linkWarnings(link: Long): String

  /** Returns the mean seconds of an all-reduce, and checks its sums. All ranks must call it together. */
  @native def timeAllReduce(link: Long, bytes: Int, calls: Int): Double
}

private[firesteel] object DoctorLibrary {
  lazy val get: DoctorLibrary = Library.bound(new DoctorLibrary)
}
