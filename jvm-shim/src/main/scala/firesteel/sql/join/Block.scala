package firesteel.sql.join

import java.util.Arrays
import java.util.function.IntPredicate

import org.apache.spark.sql.catalyst.expressions.UnsafeRow

import firesteel.jni.NativeLoader

/**
 * Keeps the vectors of some left rows in memory, and finds their matches among the chunks that pass by.
 *
 * @param sketch is the one that the chunks were sketched with
 * @param tagBytes is how much the tags of its matches may take before they are handed over
 */
private[join] final class Block(
    left: Block.Rows,
    join: JoinTasks,
    searches: Searches,
    sketch: Option[Sketch],
    tagBytes: Long = Long.MaxValue
) {
  import join.spec.measure
  import left.{ids, points}

  private val kinds =
    points.map(point => if (point == null) null else measure.kindOf(point, join.left))
  private val sizes = points.map(point => if (point == null) 0 else point.size)
  private val ownAllowances =
    points.map(point => if (point == null) 0 else measure.allowance(point))
  private val withVectors = points.indices.filter(points(_) != null).toArray

  private val sketches = left.sketches.orElse(sketch.map(_.of(points))).orNull
  private lazy val visiting =
    new Array[Byte](Block.SketchesAtOnce.min(points.length) * Sketch.Width)

  private val matches = join.spec.question match {
    case Question.Nearest(n) => new NearestMatches(points.length, n, join.tags, tagBytes)
    case Question.Within(distance) => new PairsWithin(distance)
    case Question.LeastWithin(distance) => new LeastTags(distance, ids, join.tags, join.isMutual)
  }

  private var pairs = 0L

  /** Tells that the chunk has so many near copies that a least id is found without listing them. */
  private var isCrowded = false

  private def isRegular(row: Int): Boolean = kinds(row) eq Measure.Regular

  /**
   * Returns all matches.
   *
   * @param chunks may be evaluated twice
   * @param visitors gives the rows that must be compared with a cell, if not all must
   * @param count is told how many pairs of vectors are compared
   */
  def search(
      chunks: => Iterator[Chunk],
      visitors: Option[Int => Array[Int]],
      count: Long => Unit
  ): Iterator[Match] = {
    def pass(rowsFor: Int => Array[Int]) = chunks.flatMap { chunk =>
      val rows = rowsFor(chunk.cell)
      val compared = rows.length.toLong * chunk.points.length
      pairs += compared
      count(compared)
      compare(chunk, rows)
    }
    val found = pass { cell =>
      visitors.filter(_ => cell != RightRow.NoCell).fold(withVectors)(_(cell))
    }
    // A row whose cells had fewer than n rows is searched again in all.
    def again = (matches, join.spec.question) match {
      case (nearest: NearestMatches, Question.Nearest(n)) if visitors.nonEmpty =>
        val short = withVectors.filter(row => isRegular(row) && nearest.count(row) < n)
        short.foreach(nearest.forget)
        if (short.isEmpty) Iterator.empty else pass(_ => short)
      case _ => Iterator.empty
    }
    found ++ again ++ points.indices.iterator.flatMap { row =>
      searches.checkCancelled()
      val rest = matches.rest(row)
      if (rest.isEmpty && join.spec.keepsLeft) Seq(Match(row, null, 0, RightRow.NoCell)) else rest
    }
  }

  private def compare(chunk: Chunk, visitors: Array[Int]): Iterator[Match] = {
    searches.checkCancelled()
    val columns = chunk.points.head.size
    // Java's streams do not box the numbers, as Scala's collections would.
    def where(test: IntPredicate) = Arrays.stream(visitors).filter(test).toArray
    def isAlike(row: Int) =
      chunk.isRegular && (kinds(row) ne Measure.Irregular) && sizes(row) == columns
    val alike = where(row => isAlike(row) && isRegular(row))
    inJvm(chunk, where(!isAlike(_))) ++
      chunk.sketches.fold(screened(chunk, alike))(sketched(chunk, _, alike))
  }

  /** Settles the pairs whose sketches are near. A row that has many is searched whole instead. */
  private def sketched(chunk: Chunk, centers: Array[Byte], visitors: Array[Int]) = {
    val (limit, crowded) = (sketch.get.limit(join.spec.maxDistance.get), Array.newBuilder[Int])
    Iterator.range(0, visitors.length, Block.SketchesAtOnce).flatMap { first =>
      searches.checkCancelled()
      val count = Block.SketchesAtOnce.min(visitors.length - first)
      for (at <- 0 until count) {
        val from = visitors(first + at) * Sketch.Width
        System.arraycopy(sketches, from, visiting, at * Sketch.Width, Sketch.Width)
      }
      searches.nearSketches(visiting, count, centers, limit, Block.MostBySketch) match {
        case None => crowded ++= visitors.slice(first, first + count)
        case Some(found) =>
          for (at <- found.indices by 2) {
            val (row, center) = (visitors(first + found(at)), found(at + 1))
            if (center < 0) crowded += row
            else if (matches.wants(row, chunk, center)) settle(row, chunk, center)
          }
      }
      matches.ready()
    } ++ screened(chunk, crowded.result().sorted)
  }

  private def inJvm(chunk: Chunk, visitors: Array[Int]): Iterator[Match] =
    visitors.iterator.flatMap { row =>
      searches.checkCancelled()
      settleRow(row, chunk)
      matches.ready()
    }

  /** The `visitors` must rise. A chunk that does not fit into the native budget is searched in halves. */
  private def screened(chunk: Chunk, visitors: Array[Int]): Iterator[Match] =
    if (!repaysSearch(chunk, visitors.length)) inJvm(chunk, visitors)
    else
      searches.attempt(searches.of(chunk.points, measure.isCosine)) match {
        case None => inJvm(chunk, visitors)
        case Some(None) => chunk.halves.flatMap(screened(_, visitors))
        case Some(Some(search)) =>
          val allowances = chunk.points.map(measure.allowance)
          isCrowded = false
          Iterator.range(0, visitors.length, Searches.BatchRows).flatMap { first =>
            val end = visitors.length.min(first + Searches.BatchRows)
            val some = Arrays.copyOfRange(visitors, first, end)
            val batch = if (isCrowded) some.sortBy(ids(_))(join.tags) else some
            if (screen(search, chunk, allowances, batch)) matches.ready() else inJvm(chunk, batch)
          } ++ {
            search.close()
            Iterator.empty
          }
      }

  /** Strict mode always searches natively, unless that can never be faster. */
  private def repaysSearch(chunk: Chunk, visitors: Int): Boolean =
    visitors >= Block.FewestVisitors && (join.settings.strict || NativeLoader.isLoaded ||
      pairs * (chunk.points.head.values.numElements + 16.0) > Block.WorkToLoad)

  /** Settles the pairs that the search cannot rule out. It returns false if the library failed. */
  private def screen(
      search: Search,
      chunk: Chunk,
      allowances: Array[Double],
      batch: Array[Int]
  ): Boolean = {
    def limitOf(row: Int) = measure.limit(matches.bound(row), sizes(row)) + ownAllowances(row)
    seed(search, chunk, batch)
    val (chosen, limits) = (new Array[Point](batch.length), new Array[Double](batch.length))
    for (at <- batch.indices) {
      chosen(at) = points(batch(at))
      limits(at) = limitOf(batch(at))
    }
    // Rows of similar ids share a batch, which can then skip all greater ids.
    val wanted =
      if (join.id.isEmpty || join.isMutual) allowances
      else Arrays.copyOf(allowances, lesserIds(chunk, batch.last))
    val found = searches.attempt {
      search.within(chosen, limits, wanted, if (isCrowded) Searches.Firsts else Searches.All)
    }
    for (triples <- found; at <- triples.indices by 3) {
      val row = batch(triples(at).toInt)
      val center = triples(at + 1).toInt
      val isWorthIt = triples(at + 2) <= limitOf(row) + allowances(center)
      if (
        isWorthIt && matches.wants(row, chunk, center) && !settle(row, chunk, center) && isCrowded
      ) {
        // The search has left out the pairs that come after this one, which it took to be within.
        settleRow(row, chunk)
        for (other <- batch if matches.wants(other, chunk, center)) settle(other, chunk, center)
      }
    }
    isCrowded ||= join.id.nonEmpty && found.exists(_.length > 3 * Block.CrowdedPairs)
    found.nonEmpty
  }

  /** Gives a bound to the rows that have none, for which a search would list the whole chunk. */
  private def seed(search: Search, chunk: Chunk, batch: Array[Int]): Unit =
    (matches, join.spec.question) match {
      case (nearest: NearestMatches, Question.Nearest(n)) if chunk.points.length > 2 * n =>
        val open = Arrays.stream(batch).filter(nearest.bound(_) == Double.PositiveInfinity).toArray
        for (ranks <- searches.attempt(search.rank(open.map(points), n)); at <- open.indices) {
          val near = Iterator.tabulate(n)(rank => chunk.points(ranks(2 * (n * at + rank)).toInt))
          nearest.tighten(open(at), near.map(measure.score(points(open(at)), _)).reduce(_ max _))
        }
      case _ =>
    }

  /** Counts the vectors of `chunk` whose least id is less than that of `row`. */
  private def lesserIds(chunk: Chunk, row: Int): Int = {
    val byLeast = Ordering.by((_: Array[UnsafeRow]).head)(join.tags)
    val at = Arrays.binarySearch(chunk.tags, Array(ids(row)), byLeast)
    if (at < 0) -at - 1 else at
  }

  private def settleRow(row: Int, chunk: Chunk): Unit = {
    var center = 0
    while (center < chunk.points.length) {
      if (matches.wants(row, chunk, center)) settle(row, chunk, center)
      center += 1
    }
  }

  /** Tells whether the pair is within the row's bound. */
  private def settle(row: Int, chunk: Chunk, center: Int): Boolean = {
    val score = measure.score(points(row), chunk.points(center))
    val isWithin = score <= matches.bound(row)
    if (isWithin) matches.add(row, chunk, center, score)
    isWithin
  }
}

private[join] object Block {

  /**
   * Holds what a block knows of its rows.
   *
   * @param points has null for a row without a vector
   * @param ids are the rows' ids in a table that is joined with itself. They rise unless it is mutual.
   * @param sketches are those of the points, if they are known already
   */
  final case class Rows(
      points: Array[Point],
      ids: Array[UnsafeRow] = Array.empty,
      sketches: Option[Array[Byte]] = None
  )

  /** A left row takes about this much of the heap beside its own bytes, and a match beside its tag. */
  final val RowBytes = 320
  final val MatchBytes = 96

  /** Preparing a vector for the search takes as long as the JVM needs for this many distances. */
  private final val FewestVisitors = 6

  /** Loading the library takes as long as the JVM needs for this many multiplications. */
  private final val WorkToLoad = 1e8

  private final val SketchesAtOnce = 2048

  /** Settling more pairs of a row with one chunk takes longer than a search of its whole vector. */
  private final val MostBySketch = 16

  private final val CrowdedPairs = 32 * Searches.BatchRows

  /** Gives the next `rows` until they fill `room`, if each takes so many `bytes`. */
  def next(rows: Iterator[UnsafeRow], room: Long)(bytes: UnsafeRow => Long): Iterator[UnsafeRow] = {
    var used = 0L
    Iterator.continually(()).takeWhile(_ => used < room && rows.hasNext).map { _ =>
      val row = rows.next()
      used += bytes(row)
      row
    }
  }

  /** Copies the next `rows` until they fill `room`, if each takes `more` than its own bytes. */
  def copyNext(rows: Iterator[UnsafeRow], room: Long, more: Long): Array[UnsafeRow] =
    next(rows, room)(_.getSizeInBytes + more).map(_.copy()).toArray

  /** Copies `rows` into arrays that each fill `room`. */
  def cut(rows: Iterator[UnsafeRow], room: Long): Iterator[Array[UnsafeRow]] =
    Iterator.continually(rows).takeWhile(_.hasNext).map(copyNext(_, room, RowBytes.toLong))
}
