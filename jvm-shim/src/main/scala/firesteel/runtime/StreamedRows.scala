package firesteel.runtime

import org.apache.spark.{HashPartitioner, SparkContext}
import org.apache.spark.rdd.{RDD, ShuffledRDD}
import org.apache.spark.serializer.JavaSerializer
import org.apache.spark.sql.catalyst.InternalRow

import firesteel.runtime.conf.Settings
import firesteel.runtime.driver.{CallSite, Heartbeats}
import firesteel.runtime.failure.NoFallback
import firesteel.runtime.load.RowSource
import firesteel.runtime.rpc.{Mailbox, OwnJar}

/** Looks at each row once. It travels with tasks, and reports bad rows in its results. */
private[firesteel] trait SinglePass[Part, Result] extends Serializable {

  /** Sums up one partition. Each part should be small, so that Spark can spill them while it sorts. */
  def summarize(rows: Iterator[InternalRow]): Iterator[Part]

  /** Gets the parts in the order of their partitions, so the result has the same bits every time. */
  def merge(parts: Iterator[Part]): Result
}

/** Runs a [[SinglePass]] as one ordinary Spark job, which keeps no rows and recovers by itself. */
private[firesteel] object StreamedRows {
  private type Place = (Int, Int)

  /** `step` names the job in Spark's UI. */
  def run[Part, Result](context: SparkContext, settings: Settings, step: String, source: RowSource)(
      pass: SinglePass[Part, Result]
  ): Result = CallSite.named(context, step) {
    OwnJar.ship(context)
    Heartbeats.during(context, settings.timeout)(_ => source.execute(summarizeAndMerge(_, pass)))
  }

  private def summarizeAndMerge[Part, Result](
      rows: RDD[InternalRow],
      pass: SinglePass[Part, Result]
  ): Result = {
    val parts = rows.mapPartitionsWithIndex(new SummarizeTask(pass))
    // One task merges, as in MLlib, since all parts together may be too much for the driver.
    val sorted = new ShuffledRDD[Place, Any, Any](parts, new HashPartitioner(1))
      .setKeyOrdering(Ordering[Place])
      .setSerializer(new JavaSerializer(rows.context.getConf))
    val merged =
      try NoFallback.marking(sorted.mapPartitionsWithIndex(new MergeTask(pass)).collect())
      catch { case job: NoFallback => throw OwnJar.explain(job.error).getOrElse(job) }
    Mailbox.get.decode[Result](merged.head)
  }

  // These are classes because Spark reads the bytecode of a closure each time that it gets one.
  private final class SummarizeTask[Part](pass: SinglePass[Part, _])
      extends ((Int, Iterator[InternalRow]) => Iterator[(Place, Any)])
      with Serializable {
    override def apply(partition: Int, rows: Iterator[InternalRow]): Iterator[(Place, Any)] =
      pass.summarize(rows).zipWithIndex.map { case (part, index) => (partition, index) -> part }
  }

  private final class MergeTask[Part](pass: SinglePass[Part, _])
      extends ((Int, Iterator[(Place, Any)]) => Iterator[Array[Byte]])
      with Serializable {
    override def apply(partition: Int, parts: Iterator[(Place, Any)]): Iterator[Array[Byte]] =
      Iterator.single(Mailbox.get.encode(pass.merge(parts.map(_._2.asInstanceOf[Part]))))
  }
}
