package firesteel.sql.join

import scala.concurrent.duration._

import org.apache.spark.TaskContext
import org.apache.spark.firesteelbridge.CoreBridge
import org.apache.spark.sql.types.{ArrayType, DoubleType, FloatType, StructType}

import firesteel.jni.{OverBudgetException, Scope}
import firesteel.runtime.executor.BudgetShare
import firesteel.runtime.load.{RowBatch, RowFormat, RowRules}
import firesteel.sql.batch.{NativeAttempts, PredictionLibrary}

/**
 * Gives one task, or the driver, its native searches. Each holds only a chunk or the cells, so
 * that many tasks can share a small budget. All points must be regular, and as long as the centres.
 */
private[join] final class Searches(join: JoinTasks) extends AutoCloseable {
  private val (budget, scope) = (BudgetShare.ofQuery(join.settings), new Scope)

  // A task that has no room for the cells can still search every chunk natively.
  private val attempts, attemptsWithCells = new NativeAttempts("a join", join.settings)
  private val (isa, task) = (join.settings.instructionSet.orNull, Option(TaskContext.get()))
  task.foreach(_.addTaskCompletionListener[Unit](_ => close()))

  /** Returns nothing if the library fails, or has failed before. The caller then does without it. */
  def attempt[T](body: => T): Option[T] = attemptIn(attempts)(body)

  private def attemptIn[T](series: NativeAttempts)(body: => T): Option[T] =
    if (join.isNative) series(budget.explaining(body)) else None

  def checkCancelled(): Unit = task.foreach(CoreBridge.killTaskIfInterrupted)

  /** Prepares the points of a chunk. It returns nothing if they do not fit now and `mayRefuse`. */
  def of(points: Array[Point], mayRefuse: Boolean): Option[Search] =
    try
      Some(open(if (mayRefuse) Duration.Zero else Searches.Patience) {
        var handle = 0L
        inBatches(points) { (batch, first) =>
          import batch.{columns, entries, indices, values}
          assert(first == 0, "a chunk fits into one batch")
          val (isCosine, floats) = (join.spec.measure.isCosine, points.head.holdsFloats)
          handle = PredictionLibrary.get
            .newSearchOfBatch(isCosine, isa, columns, entries, values, floats, indices)
          Array.emptyDoubleArray
        }
        handle
      })
    catch { case _: OverBudgetException if mayRefuse => None }

  /** Lends a search of dense `centers`. */
  def using[T](centers: Array[Array[Double]], isCosine: Boolean)(body: Search => T): Option[T] =
    attemptIn(attemptsWithCells) {
      val search = open(Searches.Patience)(PredictionLibrary.get.newSearch(centers, isCosine, isa))
      try body(search)
      finally search.close()
    }

  override def close(): Unit = {
    scope.close()
    budget.close()
  }

  /** Other tasks may have the whole budget for a moment. */
  private def open(patience: FiniteDuration)(create: => Long): Search = {
    budget.open()
    val deadline = patience.fromNow
    def tried(): Option[Search] =
      try Some(new Search(scope.own(create)))
      catch {
        case _: OverBudgetException if deadline.hasTimeLeft() =>
          checkCancelled()
          Thread.sleep(5)
          None
      }
    Iterator.continually(tried()).collectFirst { case Some(search) => search }.get
  }

  /** Gives `use` each batch with the number of its first point, and joins its answers. */
  private def inBatches(points: Array[Point])(use: (RowBatch.Full, Int) => Array[Double]) = {
    var answers = List.empty[Array[Double]]
    if (points.nonEmpty) {
      val array = ArrayType(if (points.head.holdsFloats) FloatType else DoubleType)
      val format = RowFormat(new StructType().add("", array), RowRules.ofAnyWidth(false))
      var done = 0
      val batch = new RowBatch(format)({ full =>
        checkCancelled()
        answers ::= use(full, done)
        done += full.entries.limit() / 4
        0
      })
      try {
        for (point <- points) {
          if (point.isSparse) batch.addSparse(point.size, point.indices, point.values, 1)
          else batch.addDense(point.values, 1)
        }
        batch.flush()
      } finally batch.close()
    }
    if (answers.length == 1) answers.head else Array.concat(answers.reverse: _*)
  }

  final class Search private[Searches] (handle: Long) extends AutoCloseable {

    /** Returns `n` pairs of a centre and its cost for each point, the nearest first. */
    def rank(points: Array[Point], n: Int): Array[Double] = inBatches(points) { (batch, _) =>
      import batch.{columns, entries, indices, values}
      val floats = points.head.holdsFloats
      PredictionLibrary.get.rank(handle, n, columns, entries, values, floats, indices)
    }

    /** Returns triples of a point, a centre and their cost, as `PredictionLibrary.within` does. */
    def within(
        points: Array[Point],
        pointLimits: Array[Double],
        centerLimits: Array[Double],
        listing: Int
    ): Array[Double] = inBatches(points) { (batch, first) =>
      import batch.{columns, entries, indices, values}
      val limits = java.util.Arrays.copyOfRange(pointLimits, first, points.length)
      val floats = points.head.holdsFloats
      val found = PredictionLibrary.get
        .within(handle, centerLimits, limits, listing, columns, entries, values, floats, indices)
      if (first > 0) for (at <- found.indices by 3) found(at) += first
      found
    }

    override def close(): Unit = scope.free(handle)
  }
}

private[join] object Searches {

  /** One call takes this many points, which bounds its time and the size of its answer. */
  final val BatchRows = 192

  // These are the listings of `PredictionLibrary.within`.
  final val All = 0
  final val First = 1
  final val Unsettled = 2

  private val Patience = 10.seconds
}
