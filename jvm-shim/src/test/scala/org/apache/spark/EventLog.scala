package org.apache.spark

import org.apache.spark.scheduler.SparkListenerEvent
import org.apache.spark.util.JsonProtocol

/** Reads and writes events as Spark's event log does. */
object EventLog {
  def toJson(event: SparkListenerEvent): String = JsonProtocol.sparkEventToJsonString(event)
  def fromJson(json: String): SparkListenerEvent = JsonProtocol.sparkEventFromJson(json)

  def awaitListeners(context: SparkContext): Unit = context.listenerBus.waitUntilEmpty(60000)
}
