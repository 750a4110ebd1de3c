package firesteel.sql.join

import java.util.Arrays
import java.util.function.IntPredicate

import org.apache.spark.sql.catalyst.expressions.{UnsafeProjection, UnsafeRow}

import firesteel.jni.NativeLoader

/**
 * Keeps some left rows in memory, and finds their matches among the chunks that pass by.
 *
 * @param tagBytes is how much the tags of its matches may take before they are handed over
 */
private[join] final class Block(
    unsorted: Array[UnsafeRow],
    join: JoinTasks,
    searches: Searches,
    tagBytes: Long = Long.MaxValue
) {
  import join.spec.measure

  /** Rows of similar ids share a batch, which then skips all greater ids. */
  private val (sorted, ids) = join.id.fold((unsorted, Array.empty[UnsafeRow])) { id =>
    val tagOf = UnsafeProjection.create(Seq(id))
    require(!unsorted.exists(_.isNullAt(id.ordinal)), "The idCol of near_duplicates has a null")
    unsorted.map(row => (row, tagOf(row).copy())).sortBy(_._2)(join.tags).unzip
  }

  def rows: Array[UnsafeRow] = sorted

  /** A row without a vector has null here. */
  val points: Array[Point] = rows.map(join.left.in)

  private val kinds =
    points.map(point => if (point == null) null else measure.kindOf(point, join.left))
  private val sizes = points.map(point => if (point == null) 0 else point.size)
  private val ownAllowances =
    points.map(point => if (point == null) 0 else measure.allowance(point))
  private val withVectors = rows.indices.filter(points(_) != null).toArray

  private val matches = join.spec.question match {
    case Question.Nearest(n) => new NearestMatches(rows.length, n, join.tags, tagBytes)
    case Question.Within(distance) => new PairsWithin(distance)
    case Question.LeastWithin(distance) => new LeastTags(distance, ids, join.tags)
  }

  /** Counts the pairs of vectors that have been compared. */
  var pairs: Long = 0

  def isRegular(row: Int): Boolean = kinds(row) == Measure.Regular

  /**
   * Returns all matches.
   *
   * @param chunks may be evaluated twice
   * @param visitors gives the rows that must be compared with a cell, if not all must
   */
  def search(chunks: => Iterator[Chunk], visitors: Option[Int => Array[Int]]): Iterator[Match] = {
    def pass(rowsFor: Int => Array[Int]) = chunks.flatMap(it => compare(it, rowsFor(it.cell)))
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
    found ++ again ++ rows.indices.iterator.flatMap { row =>
      searches.checkCancelled()
      val rest = matches.rest(row)
      if (rest.isEmpty && join.spec.keepsLeft) Seq(Match(row, null, 0, RightRow.NoCell)) else rest
    }
  }

  private def compare(chunk: Chunk, visitors: Array[Int]): Iterator[Match] = {
    searches.checkCancelled()
    pairs += visitors.length.toLong * chunk.points.length
    val columns = chunk.points.head.size
    // Java's streams do not box the numbers, as Scala's collections would.
    def where(test: IntPredicate) = Arrays.stream(visitors).filter(test).toArray
    def isAlike(row: Int) =
      chunk.isRegular && kinds(row) != Measure.Irregular && sizes(row) == columns
    inJvm(chunk, where(!isAlike(_))) ++ screened(
      chunk,
      where(row => isAlike(row) && isRegular(row))
    )
  }

  private def inJvm(chunk: Chunk, visitors: Array[Int]): Iterator[Match] =
    visitors.iterator.flatMap { row =>
      searches.checkCancelled()
      settleFrom(row, chunk, 0)
      matches.ready()
    }

  /** A chunk that does not fit into the native budget is searched in halves. */
  private def screened(chunk: Chunk, visitors: Array[Int]): Iterator[Match] =
    if (!repaysSearch(chunk, visitors.length)) inJvm(chunk, visitors)
    else
      searches.attempt(searches.of(chunk.points, chunk.points.length > Block.FewestHalved)) match {
        case None => inJvm(chunk, visitors)
        case Some(None) => chunk.halves.flatMap(screened(_, visitors))
        case Some(Some(search)) =>
          val allowances = chunk.points.map(measure.allowance)
          Iterator.range(0, visitors.length, Searches.BatchRows).flatMap { first =>
            val end = visitors.length.min(first + Searches.BatchRows)
            val batch = Arrays.copyOfRange(visitors, first, end)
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
      search: searches.Search,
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
    val found = searches.attempt {
      if (join.id.isEmpty) search.within(chosen, limits, allowances, Searches.All)
      else {
        val lesser = Arrays.copyOf(allowances, lesserIds(chunk, batch.last))
        search.within(chosen, limits, lesser, Searches.First)
      }
    }
    for (triples <- found; at <- triples.indices by 3) {
      val row = batch(triples(at).toInt)
      val center = triples(at + 1).toInt
      if (join.id.nonEmpty) settleFrom(row, chunk, center)
      else if (triples(at + 2) <= limitOf(row) + allowances(center)) settle(row, chunk, center)
    }
    found.nonEmpty
  }

  /** Gives a bound to the rows that have none, for which a search would list the whole chunk. */
  private def seed(search: searches.Search, chunk: Chunk, batch: Array[Int]): Unit =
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

  private def settleFrom(row: Int, chunk: Chunk, first: Int): Unit = {
    var center = first
    while (center < chunk.points.length && matches.wants(row, chunk, center)) {
      settle(row, chunk, center)
      center += 1
    }
  }

  private def settle(row: Int, chunk: Chunk, center: Int): Unit = {
    val score = measure.score(points(row), chunk.points(center))
    if (score <= matches.bound(row)) matches.add(row, chunk, center, score)
  }
}

private[join] object Block {

  /** A left row takes about this much of the heap beside its own bytes, and a match beside its tag. */
  final val RowBytes = 320
  final val MatchBytes = 96

  /** Preparing a vector for the search takes as long as the JVM needs for this many distances. */
  private final val FewestVisitors = 6

  /** Loading the library takes as long as the JVM needs for this many multiplications. */
  private final val WorkToLoad = 1e8

  private final val FewestHalved = 32

  /** Copies `rows` into arrays that each fill `room`, if a row takes `more` than its own bytes. */
  def cut(rows: Iterator[UnsafeRow], more: Long, room: Long): Iterator[Array[UnsafeRow]] =
    Iterator.continually(rows).takeWhile(_.hasNext).map { _ =>
      val block = Array.newBuilder[UnsafeRow]
      var bytes = 0L
      while (bytes < room && rows.hasNext) {
        val row = rows.next().copy()
        block += row
        bytes += row.getSizeInBytes + more
      }
      block.result()
    }
}
