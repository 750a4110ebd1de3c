package firesteel.runtime.conf

import org.apache.spark.SparkConf
import org.apache.spark.firesteelbridge.CoreBridge

/**
 * Reads Spark's settings through the running Spark's own typed entries. So their syntax, units and
 * defaults are those of that release, and a key that it does not have is ignored as it would be.
 */
private[firesteel] final class SparkSettings(conf: SparkConf) {
  def master: String = conf.get("spark.master", "")
  def driverCores: Int = number("spark.driver.cores").fold(1)(_.intValue)
  def maxResultBytes: Option[Long] = long("spark.driver.maxResultSize").filter(_ > 0)
  def memoryFraction: Double = number("spark.memory.fraction").get.doubleValue
  def networkTimeoutSeconds: Long = long("spark.network.timeout").get

  /** From Spark 4.3 on, this may be a fraction. */
  def cpusPerTask: Double = number("spark.task.cpus").get.doubleValue

  /** Unless it is set, an executor of a standalone cluster has all of its worker's cores. */
  def executorCores: Option[Int] =
    if (conf.contains("spark.executor.cores")) number("spark.executor.cores").map(_.intValue)
    else None

  /** Returns what Spark may allocate outside each executor's heap. */
  def offHeapBytes: Long =
    long("spark.memory.offHeap.size")
      .filter(_ => isOn("spark.memory.offHeap.enabled"))
      .getOrElse(0L)

  /** Returns what the user has set aside for each executor's Python workers. */
  def pythonBytes: Long = conf.getSizeAsMb("spark.executor.pyspark.memory", "0") << 20

  def executorContainer: Option[Container] = if (isOnYarn || isOnKubernetes) {
    val isPython =
      if (isOnYarn) conf.getBoolean("spark.yarn.isPython", defaultValue = false)
      else conf.getOption("spark.kubernetes.resource.type").contains("python")
    val python = if (isPython) pythonBytes else 0L
    Some(Container("executor", overheadBytes("executor"), python, offHeapBytes))
  } else None

  /** In cluster mode, a driver's pod starts it as a client. */
  def driverContainer: Option[Container] = {
    val isContained =
      if (isOnYarn) conf.get("spark.submit.deployMode", "") == "cluster"
      else
        isOnKubernetes && conf.getBoolean("spark.kubernetes.submitInDriver", defaultValue = false)
    if (isContained) Some(Container("driver", overheadBytes("driver"), 0, 0)) else None
  }

  def encryptsSpills: Boolean = isOn("spark.io.encryption.enabled")

  /** Says how Spark protects its connections, if it does, in words that follow "Spark". */
  def networkProtection: Option[String] = {
    val encrypts = isOn("spark.network.crypto.enabled") ||
      isOn("spark.authenticate.enableSaslEncryption") ||
      // Spark has no entry for this one.
      conf.getBoolean("spark.ssl.rpc.enabled", defaultValue = false)
    if (encrypts) Some("encrypts its traffic")
    else if (isOn("spark.authenticate")) Some("authenticates its connections")
    else None
  }

  private def isOnYarn = master.startsWith("yarn")
  private def isOnKubernetes = master.startsWith("k8s")

  private def overheadBytes(role: String): Long = {
    val factorKey = s"spark.$role.memoryOverheadFactor"
    // For PySpark in cluster mode, `spark-submit` sets this one to 0.4.
    val ofKubernetes = conf
      .getOption("spark.kubernetes.memoryOverheadFactor")
      .filter(_ => isOnKubernetes && !conf.contains(factorKey))
    val factor = ofKubernetes.fold(number(factorKey).get.doubleValue)(_.trim.toDouble)
    val least = long(s"spark.$role.minMemoryOverhead").getOrElse(384L)
    val usual = (long(s"spark.$role.memory").get * factor).toLong.max(least)
    long(s"spark.$role.memoryOverhead").getOrElse(usual) << 20
  }

  private def number(key: String): Option[Number] =
    CoreBridge.setting(conf, key).map(_.asInstanceOf[Number])

  private def long(key: String): Option[Long] = number(key).map(_.longValue)
  private def isOn(key: String): Boolean = CoreBridge.setting(conf, key).contains(true)
}
