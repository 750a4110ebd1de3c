package firesteel.jni

/** The library calls this, on any thread, when its budget falls short. */
private[firesteel] trait Lender {

  /** Raises the budget as far as it can to `wanted`. The library cannot go on without `needed`. */
  def lend(wanted: Long, needed: Long): Unit
}
