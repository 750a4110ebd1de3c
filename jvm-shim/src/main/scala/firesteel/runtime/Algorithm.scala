package firesteel.runtime

/** All that the runtime needs to know of an algorithm beyond its plan. */
private[firesteel] trait Algorithm extends Serializable {

  /** Takes a handle to the bytes of a saved plan, and returns a handle to the plan. */
  def loadPlan(bytes: Long): Long
}

/** A saved plan, which asks for its next round. */
private[runtime] final case class Request(algorithm: Algorithm, plan: Parcel)
