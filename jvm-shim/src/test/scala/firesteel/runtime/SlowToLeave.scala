package firesteel.runtime

import org.apache.spark.SparkEnv
import org.apache.spark.api.plugin.{DriverPlugin, ExecutorPlugin, SparkPlugin}

/** Makes executor 0 keep a task's slot for a second after its work is done. */
class SlowToLeave extends SparkPlugin {
  override def driverPlugin(): DriverPlugin = null

  override def executorPlugin(): ExecutorPlugin = new ExecutorPlugin {
    override def onTaskSucceeded(): Unit = if (SparkEnv.get.executorId == "0") Thread.sleep(1000)
  }
}
