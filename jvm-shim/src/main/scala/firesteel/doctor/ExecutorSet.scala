package firesteel.doctor

import scala.annotation.tailrec
import scala.collection.concurrent.TrieMap
import scala.concurrent.duration._
import scala.concurrent.{Await, TimeoutException}

import org.apache.spark.firesteelbridge.CoreBridge
import org.apache.spark.{SparkContext, SparkEnv}

/** Runs checks on chosen executors. `hosts` has the host of each, by its name. */
private[doctor] final class ExecutorSet private (
    context: SparkContext,
    val hosts: Map[String, String],
    timeout: FiniteDuration
) {

  /** Runs `work` on each of `names`. Those that do not answer in time are missing from the result. */
  def ask[T](names: Set[String])(work: String => T): Map[String, T] = {
    val answers = TrieMap.empty[String, T]
    val deadline = timeout.fromNow
    def missing = (names -- answers.keySet).intersect(CoreBridge.executors(context).keySet).toList
    // Spark may run a task elsewhere than asked, so jobs are repeated until all have answered.
    while (missing.nonEmpty && deadline.hasTimeLeft()) {
      val places = missing.map(name => name -> Seq(s"executor_${hosts(name)}_$name"))
      val job = context.submitJob[String, Option[(String, T)], Unit](
        context.makeRDD[String](places),
        ExecutorSet.whereWanted(names, work),
        places.indices,
        (_, answer) => answers ++= answer,
        ()
      )
      try Await.result(job, deadline.timeLeft)
      catch { case _: TimeoutException => job.cancel() }
    }
    answers.toMap
  }
}

private[doctor] object ExecutorSet {

  /** Executors that start together register within this time of each other. */
  private val Settling = 2.seconds

  /** Waits for a first executor, and then until no more arrive. */
  def await(context: SparkContext, timeout: FiniteDuration): ExecutorSet = {
    // Dynamic allocation starts executors only for a job.
    val firstJob = context.range(0, 1, 1, 1).countAsync()
    try Await.ready(firstJob, timeout)
    catch { case _: TimeoutException => firstJob.cancel() }
    val deadline = timeout.fromNow
    @tailrec def settled(known: Map[String, String]): Map[String, String] = {
      Thread.sleep(Settling.toMillis)
      val now = CoreBridge.executors(context)
      if (now == known || deadline.isOverdue()) now else settled(now)
    }
    val first = CoreBridge.executors(context)
    new ExecutorSet(context, if (context.isLocal) first else settled(first), timeout)
  }

  private def whereWanted[T](
      names: Set[String],
      work: String => T
  ): Iterator[String] => Option[(String, T)] =
    _ => Some(SparkEnv.get.executorId).filter(names).map(name => name -> work(name))
}
