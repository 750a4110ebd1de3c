package firesteel.runtime.driver

import java.util.Arrays

import scala.annotation.tailrec
import scala.collection.mutable

import org.apache.spark.firesteelbridge.CoreBridge
import org.apache.spark.rdd.RDD
import org.apache.spark.storage.StorageLevel

import firesteel.Logging.Log
import firesteel.jni.Site
import firesteel.runtime.executor.{AnswerAfterLoad, LoadTask}
import firesteel.runtime.failure.{InputRefused, NoFallback}
import firesteel.runtime.load.{BadRow, RowSource, Scan}
import firesteel.runtime.rpc.{Command, ExecutorRef, LoadedPartition, Report}

/** Loads the input's partitions, and knows which executor has each in its native memory. */
private[runtime] final class LoadedRows(
    source: RowSource,
    val coordinator: Coordinator,
    val recorder: ExecutionRecorder
) extends AutoCloseable {
  private val tracker = coordinator.executors
  private var input: Scan[_ <: AnyRef] = _
  private val loaded = mutable.SortedMap.empty[Int, LoadedPartition]

  /**
   * This has the cached RDD that holds each partition's load report. The cache owns no rows, and
   * only keeps dynamic allocation from taking the executor away between jobs.
   */
  private val cachedBy = mutable.Map.empty[Int, RDD[_]]
  private val cached = mutable.Set.empty[RDD[_]]

  private var hasDiffered = false

  /** Returns false once a second copy of a partition has differed from the first. */
  def isRepeatable: Boolean = !hasDiffered

  def partitions: Vector[LoadedPartition] = loaded.values.toVector
  def partition(index: Int): LoadedPartition = loaded(index)
  def executors: Set[ExecutorRef] = loaded.values.map(_.executor).toSet
  def sites: Seq[Site] = partitions.map(_.site).distinct

  /** Returns each executor's partitions, in the order of the ranks. */
  def byExecutor: Vector[Vector[LoadedPartition]] =
    partitions.groupBy(_.executor).values.toVector.sortBy(_.head.index)

  /** Loads every partition for the first time. */
  def loadAll(): Unit = source.scan { scan =>
    input = scan
    NoFallback.marking(input.chunks.partitions)
    loadMissing()
    NoFallback.marking(CoreBridge.writeCheckpoints(input.chunks))
  }

  /** Loads the partitions that no live executor holds. */
  @tailrec def loadMissing(): Unit = {
    def isMissing(index: Int) = loaded.get(index).forall(copy => tracker.isLost(copy.executor))
    val missing = input.chunks.partitions.indices.filter(isMissing)
    if (missing.nonEmpty) {
      recorder.loading()
      val lostBefore = executors.filter(tracker.isLost)
      load(missing, None)((_, _, _) => ())
      tracker.lossAmong(executors -- lostBefore).foreach(recorder.countRetry)
      loadMissing()
    }
  }

  /**
   * Loads partitions wherever Spark has room, and lets `round` answer for each in the same task.
   * `accept` gets each partition and its answer, unless the new copy was rejected.
   */
  def load(indices: Seq[Int], round: Option[AnswerAfterLoad])(
      accept: (Job, LoadedPartition, Report) => Unit
  ): Unit = {
    val reports = loadTasks(input)
      .setName("Firesteel partitions")
      .persist(StorageLevel.MEMORY_ONLY)
    cached += reports
    val tasks = round.fold(reports)(reports.map(_))
    def run(): Unit = coordinator.run(tasks, indices, readsInput = true) { job =>
      // Spark itself repeats the tasks of an executor that is lost meanwhile.
      for (_ <- indices) job.next(needed = Set.empty).foreach {
        case Report.Loaded(partition, answer) =>
          if (admit(partition)) {
            cachedBy(partition.index) = reports
            answer.foreach(accept(job, partition, _))
          }
        case Report.Refused(index, row) =>
          val error = source.errorFor(index, row)
          throw if (row.kind == BadRow.NullElement) new NoFallback(error)
          else new InputRefused(error)
        case failure: Report.Failed => job.fail(failure, Set(failure.executor))
        case other => throw new IllegalStateException(s"a load ended with $other")
      }
    }
    if (loaded.isEmpty) run() else source.recompute(run())
    uncache(cached.toSet -- cachedBy.values)
  }

  override def close(): Unit = uncache(cached.toSet)

  private def loadTasks[Chunk <: AnyRef](scan: Scan[Chunk]): RDD[Array[Byte]] =
    scan.chunks.mapPartitionsWithIndex(
      new LoadTask(coordinator.fit, coordinator.nextAttempt, source.format, scan.decoder)
    )

  /** Keeps one copy of each partition, and never one that differs from the first. */
  private def admit(partition: LoadedPartition): Boolean = {
    def drop(copy: LoadedPartition): Unit =
      tracker.tell(copy.executor, Command.Drop(Vector(copy.handle)))
    loaded.get(partition.index) match {
      case Some(first) if !Arrays.equals(first.stats, partition.stats) =>
        if (tracker.isLost(first.executor))
          throw new InputChanged(s"partition ${partition.index} was lost")
        if (!hasDiffered)
          Log.warn(
            "The input differs when it is computed again, so its rows cannot move to idle executors"
          )
        hasDiffered = true
        drop(partition)
        false
      case first =>
        first.foreach(drop)
        loaded(partition.index) = partition
        true
    }
  }

  private def uncache(rdds: Set[RDD[_]]): Unit = {
    cached --= rdds
    if (!coordinator.context.isStopped) rdds.foreach(_.unpersist(blocking = false))
  }
}

/** Some rows must be loaded again, and the input will not repeat them. */
private[runtime] final class InputChanged(why: String)
    extends Exception(
      s"the fit had to start over, since $why and the input had other rows when Spark computed " +
        "it again (checkpoint it, or write it out, to prevent that)"
    )
