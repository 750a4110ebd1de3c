package firesteel.runtime.driver

/**
 * Tells the executors that the cluster took away from those that failed, as Spark does when it counts
 * a task's failures. Spark passes on only the text of the reason, if no task was running.
 */
private[driver] object LossReasons {

  /** These reasons are not the application's fault. A test finds each of them in Spark's own classes. */
  val NotTheApplications: Seq[String] = Seq(
    "Executor killed by driver",
    "Executor decommission",
    "Finished decommissioning",
    // A standalone cluster gives this reason.
    "worker lost: ",
    // YARN gives these. The last is for a node that was lost or drained, and for a kill by YARN
    // itself.
    " was preempted.",
    "exited because of a YARN event",
    "Container marked as failed: ",
    // Kubernetes gives these.
    " was deleted by a user or the framework",
    " was not found in the cluster"
  )

  /** Looks only at the first line, because later ones quote the executor's own output. */
  def isTakenAway(reason: String): Boolean = {
    val firstLine = String.valueOf(reason).takeWhile(_ != '\n')
    NotTheApplications.exists(firstLine.contains)
  }
}
