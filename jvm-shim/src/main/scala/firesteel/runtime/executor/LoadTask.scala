package firesteel.runtime.executor

import java.util.concurrent.CancellationException

import scala.util.control.{ControlThrowable, NonFatal}

import org.apache.spark.{InterruptibleIterator, TaskContext}

import firesteel.jni.{BadRowException, Library, NativeUnavailableException, Scope, Site}
import firesteel.runtime.failure.NoFallback
import firesteel.runtime.load.{BadRow, RowBatch, RowFormat, RowReader, Scan}
import firesteel.runtime.rpc._

/**
 * Copies one partition into this executor's native memory, and yields an encoded `Report`. It is a
 * class because Spark reads the bytecode of a closure each time that it gets one.
 *
 * Only the input's own errors fail the task, so that Spark retries and reports them as in any job.
 * Firesteel's errors are results, and the driver decides what follows from them.
 */
private[runtime] final class LoadTask[Chunk <: AnyRef](
    fit: FitRef,
    attemptNumber: Int,
    format: RowFormat,
    decoder: Scan.Decoder[Chunk]
) extends ((Int, Iterator[Chunk]) => Iterator[Array[Byte]])
    with Serializable {

  override def apply(partition: Int, chunks: Iterator[Chunk]): Iterator[Array[Byte]] = {
    val report: Option[Report] =
      try
        ExecutorState.of(fit).map { state =>
          val attempt = state.attempt(attemptNumber).getOrElse(throw new LoadTask.Stopped)
          Report.Loaded(load(state, attempt, partition, chunks), None)
        }
      catch {
        case _: LoadTask.Stopped => Some(Report.Exited)
        case input: NoFallback => throw input.error
        case error: BadRowException => Some(Report.Refused(partition, BadRow(error)))
        case error: BadRow => Some(Report.Refused(partition, error))
        case error @ (NonFatal(_) | _: LinkageError) =>
          Attempt.stopIfKilled()
          Some(Report.Failed(ExecutorState.here, error))
      }
    Iterator.single(
      Mailbox.get.encode(report.getOrElse(throw new CancellationException("the fit has ended")))
    )
  }

  private def load(
      state: ExecutorState,
      attempt: Attempt,
      partition: Int,
      chunks: Iterator[Chunk]
  ): LoadedPartition = {
    if (fit.driverVersion != OwnJar.version) {
      throw new NativeUnavailableException(
        s"it has Firesteel ${OwnJar.version}, but the driver has ${fit.driverVersion}. Keep one jar"
      )
    }
    val library = Library.get
    Scope.using(library.newBuilder(state.store, partition, format.rules.needsDirection)) {
      builder =>
        val batch = new RowBatch(format)({ full =>
          import full._
          val f32 = format.holdsFloats
          library.loadRows(builder, columns, entries, values, f32, indices, weights, labels, next)
        })
        val reader = new RowReader(format, batch)
        try {
          readAll(new InterruptibleIterator(TaskContext.get(), chunks), reader, attempt)
          batch.flush()
        } finally batch.close()
        val handle = state.scope.own(library.finishPartition(builder))
        val stats = library.partitionStats(handle)
        val site = Site.here(state.here.host)
        LoadedPartition(partition, state.here, site, handle, reader.rows, reader.columns, stats)
    }
  }

  private def readAll(chunks: Iterator[Chunk], reader: RowReader, attempt: Attempt): Unit = {
    var nextCheck = 0L
    var chunk = nextOrNull(chunks)
    while (chunk != null) {
      if (reader.rows >= nextCheck) {
        if (attempt.isStopped) throw new LoadTask.Stopped
        nextCheck = reader.rows + LoadTask.RowsPerCheck
      }
      decoder.read(chunk, reader)
      chunk = nextOrNull(chunks)
    }
  }

  // `NoFallback.marking` would allocate a closure for each row.
  private def nextOrNull(chunks: Iterator[Chunk]): Chunk =
    try if (chunks.hasNext) chunks.next() else null.asInstanceOf[Chunk]
    catch { case error: Throwable => throw new NoFallback(error) }
}

private object LoadTask {
  private final val RowsPerCheck = 256

  /** The driver has given the load up. */
  private final class Stopped extends ControlThrowable
}
