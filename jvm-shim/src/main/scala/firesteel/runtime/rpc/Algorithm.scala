package firesteel.runtime.rpc

/** Loads an algorithm's plans, which is all that the runtime needs of it. It travels with tasks. */
private[firesteel] trait Algorithm extends Serializable {

  /** Takes a handle to the bytes of a saved plan, and returns a handle to the plan. */
  def loadPlan(bytes: Long): Long
}

/** Carries a saved plan to the executors, which answer its next round. */
private[runtime] final case class SavedPlan(algorithm: Algorithm, bytes: RemoteBytes)
