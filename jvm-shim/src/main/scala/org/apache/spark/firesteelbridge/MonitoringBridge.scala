package org.apache.spark.firesteelbridge

import com.codahale.metrics.MetricRegistry
import org.apache.spark.SparkContext
import org.apache.spark.metrics.source.Source
import org.apache.spark.scheduler.SparkListenerEvent

/** Reaches the running context's listeners and metrics. It is not part of Firesteel's API. */
object MonitoringBridge {

  def post(event: SparkListenerEvent): Unit = running.foreach(_.listenerBus.post(event))

  /** Returns the metrics of the driver's source `name`, which the first call registers. */
  def metrics(name: String): Option[MetricRegistry] = synchronized {
    running.map(_.env.metricsSystem).map { system =>
      val source = system.getSourcesByName(name).headOption.getOrElse {
        val created = new Source {
          override val sourceName: String = name
          override val metricRegistry: MetricRegistry = new MetricRegistry
        }
        system.registerSource(created)
        created
      }
      source.metricRegistry
    }
  }

  private def running: Option[SparkContext] = SparkContext.getActive.filterNot(_.isStopped)
}
