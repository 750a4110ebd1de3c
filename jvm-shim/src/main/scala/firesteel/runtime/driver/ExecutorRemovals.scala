package firesteel.runtime.driver

import java.util.WeakHashMap
import java.util.concurrent.CopyOnWriteArraySet

import org.apache.spark.SparkContext
import org.apache.spark.scheduler.{SparkListener, SparkListenerExecutorRemoved}

/**
 * Tells the fits of one context of the executors that Spark removes. It listens for as long as the
 * context lives: an interrupt during `removeSparkListener` would silence every later listener.
 */
private[driver] final class ExecutorRemovals private (context: SparkContext) extends SparkListener {
  private val subscribers = new CopyOnWriteArraySet[SparkListenerExecutorRemoved => Unit]
  context.addSparkListener(this)

  /** Closing the result ends the subscription. */
  def subscribe(subscriber: SparkListenerExecutorRemoved => Unit): AutoCloseable = {
    subscribers.add(subscriber)
    () => subscribers.remove(subscriber)
  }

  override def onExecutorRemoved(removed: SparkListenerExecutorRemoved): Unit =
    subscribers.forEach(_(removed))
}

private[driver] object ExecutorRemovals {
  private val byContext = new WeakHashMap[SparkContext, ExecutorRemovals]

  def of(context: SparkContext): ExecutorRemovals = synchronized {
    byContext.computeIfAbsent(context, _ => new ExecutorRemovals(context))
  }
}
