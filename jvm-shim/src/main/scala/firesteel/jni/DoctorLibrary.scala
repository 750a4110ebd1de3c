package firesteel.jni

/** The entry points that only the doctor needs. Lists come as one item per line. */
private[firesteel] final class DoctorLibrary private () {

  /** Those that this CPU has, in one line. */
  @native def instructionSets(): String

  /** Loads the UCX in `bundleDirectory`, or the system's if that is null. */
  @native def ucxVersion(bundleDirectory: String): String

  // These read a link that is not connected yet.
  @native def linkResources(link: Long): String
  @native def linkWarnings(link: Long): String

  /** The mean seconds of at least one call, which all ranks make together. Checks the sums. */
  @native def timeAllReduce(link: Long, bytes: Int, calls: Int): Double
}

private[firesteel] object DoctorLibrary {
  lazy val get: DoctorLibrary = Library.bound(new DoctorLibrary)
}
