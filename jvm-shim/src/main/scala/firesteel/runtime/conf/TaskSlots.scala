package firesteel.runtime.conf

import org.apache.spark.SparkContext
import org.apache.spark.firesteelbridge.CoreBridge

/** Says how many tasks an executor runs at once, and how many cores Spark gives to each. */
private[firesteel] final case class TaskSlots(count: Int, cpusPerTask: Double) {

  /** Returns how many threads that many `tasks` may keep busy together. */
  def threads(tasks: Int): Int = (tasks * cpusPerTask).toInt.max(1)
}

private[firesteel] object TaskSlots {
  def of(context: SparkContext, executor: String): TaskSlots = {
    val profile = CoreBridge.resourceProfile(context, executor)
    val cpus = profile.flatMap(_.taskResources.get("cpus")).map(_.amount)
    def default = new SparkSettings(CoreBridge.conf(context)).cpusPerTask
    TaskSlots(CoreBridge.slots(context, executor), cpus.getOrElse(default))
  }
}
