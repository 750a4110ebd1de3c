package firesteel.runtime.conf

/**
 * What Spark asks YARN or Kubernetes to give a process beyond its heap, in bytes.
 *
 * @param role `executor` or `driver`, as in Spark's keys
 * @param python is for Python's workers alone
 * @param offHeap is handed out by Spark's memory manager
 */
private[firesteel] final case class Container(
    role: String,
    overhead: Long,
    python: Long,
    offHeap: Long
) {
  def overheadKey: String = s"spark.$role.memoryOverhead"
  def javaOptionsKey: String = s"spark.$role.extraJavaOptions"
}
