package firesteel.sql.join

import scala.concurrent.duration._

import org.apache.spark.TaskContext
import org.apache.spark.firesteelbridge.CoreBridge
import org.apache.spark.sql.types.{ArrayType, DoubleType, FloatType, StructType}

import firesteel.jni.{Library, OverBudgetException, Scope}
import firesteel.runtime.executor.BudgetShare
import firesteel.runtime.load.{RowBatch, RowFormat, RowRules}
import firesteel.sql.batch.{NativeAttempts, PredictionLibrary}

/**
 * Gives one task, or the driver, its native searches. Each holds only a chunk or the cells, so
 * that many tasks can share a small budget. All points must be regular, and as long as the centres.
 */
private[join] final class Searches(join: JoinTasks) extends AutoCloseable {
  private val (budget, scope) = (BudgetShare.ofQuery(join.settings), new Scope)
  private val attempts = new NativeAttempts("a join", join.settings)
  private val (isa, task) = (join.settings.instructionSet.orNull, Option(TaskContext.get()))
  task.foreach(_.addTaskCompletionListener[Unit](_ => close()))

  /** Returns nothing if the library fails, or has failed before. The caller then does without it. */
  def attempt[T](body: => T): Option[T] =
    if (join.isNative) attempts(budget.explaining(body)) else None

  def checkCancelled(): Unit = task.foreach(CoreBridge.killTaskIfInterrupted)

  /** Prepares the points of a chunk. It returns nothing if they must be searched in halves. */
  def of(points: Array[Point], isCosine: Boolean): Option[Whole] = open(points.length) {
    var handle = 0L
    inBatches(points) { (batch, first) =>
      import batch.{columns, entries, indices, values}
      assert(first == 0, "a chunk fits into one batch")
      val floats = points.head.holdsFloats
      handle = PredictionLibrary.get
        .newSearchOfBatch(isCosine, isa, columns, entries, values, floats, indices)
      Array.emptyDoubleArray
    }
    handle
  }

  /** Lends a search of dense `centers`. */
  def using[T](centers: Array[Array[Double]], isCosine: Boolean)(body: Search => T): Option[T] =
    attempt(lend(centers, isCosine)(body))

  /** Does what `PredictionLibrary.nearSketches` does. */
  def nearSketches(
      rows: Array[Byte],
      count: Int,
      centers: Array[Byte],
      limit: Int,
      most: Int
  ): Option[Array[Int]] =
    attempt(PredictionLibrary.get.nearSketches(isa, rows, count, centers, limit, most))

  override def close(): Unit = {
    scope.close()
    budget.close()
  }

  private def lend[T](centers: Array[Array[Double]], isCosine: Boolean)(body: Search => T): T =
    open(centers.length)(PredictionLibrary.get.newSearch(centers, isCosine, isa)) match {
      case None => body(new Halves(centers, isCosine))
      case Some(search) =>
        try body(search)
        finally search.close()
    }

  /** Returns nothing if `count` centres are too many now. A single one waits for other tasks' room. */
  private def open(count: Int, deadline: Deadline = Searches.Patience.fromNow)(
      create: => Long
  ): Option[Whole] = {
    budget.open()
    try Some(new Whole(scope.own(create)))
    catch {
      case _: OverBudgetException if count > 1 => None
      case _: OverBudgetException if Library.get.memoryUse().used > 0 && deadline.hasTimeLeft() =>
        checkCancelled()
        Thread.sleep(20)
        open(count, deadline)(create)
    }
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

  /** Searches centres that are all in native memory. */
  final class Whole private[Searches] (handle: Long) extends Search with AutoCloseable {
    override def rank(points: Array[Point], n: Int): Array[Double] = inBatches(points) {
      (batch, _) =>
        import batch.{columns, entries, indices, values}
        val floats = points.head.holdsFloats
        PredictionLibrary.get.rank(handle, n, columns, entries, values, floats, indices)
    }

    override def within(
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

  /** Prepares one half of the centres after the other for each call, and gives the same answers. */
  private final class Halves(centers: Array[Array[Double]], isCosine: Boolean) extends Search {
    private val (low, high) = centers.splitAt(centers.length / 2)

    override def rank(points: Array[Point], n: Int): Array[Double] = {
      val halves = for ((half, first) <- Seq((low, 0), (high, low.length))) yield {
        val pairs = lend(half, isCosine)(_.rank(points, n)).grouped(2)
        pairs.map(it => (it(0) + first, it(1))).grouped(n.min(half.length))
      }
      val merged = halves.head.zip(halves.last).map(it => (it._1 ++ it._2).sortWith(_._2 < _._2))
      merged.flatMap(_.take(n)).flatMap(it => Seq(it._1, it._2)).toArray
    }

    override def within(
        points: Array[Point],
        pointLimits: Array[Double],
        centerLimits: Array[Double],
        listing: Int
    ): Array[Double] = {
      val (lowLimits, highLimits) = centerLimits.splitAt(low.length)
      val ofHigh = lend(high, isCosine)(_.within(points, pointLimits, highLimits, listing))
      for (at <- 1 until ofHigh.length by 3) ofHigh(at) += low.length
      lend(low, isCosine)(_.within(points, pointLimits, lowLimits, listing)) ++ ofHigh
    }
  }
}

/** Compares points with some centres. */
private[join] trait Search {

  /** Returns `n` pairs of a centre and its cost for each point, the nearest first. */
  def rank(points: Array[Point], n: Int): Array[Double]

  /** Returns triples of a point, a centre and their cost, as `PredictionLibrary.within` does. */
  def within(
      points: Array[Point],
      pointLimits: Array[Double],
      centerLimits: Array[Double],
      listing: Int
  ): Array[Double]
}

private[join] object Searches {

  /** One call takes this many points, which bounds its time and the size of its answer. */
  final val BatchRows = 192

  // These are the listings of `PredictionLibrary.within`.
  final val All = 0
  final val Firsts = 1
  final val Unsettled = 2

  private val Patience = 10.seconds
}
