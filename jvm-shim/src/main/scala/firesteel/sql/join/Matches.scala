package firesteel.sql.join

import java.util.{Collections, PriorityQueue}

import scala.collection.mutable
import scala.collection.mutable.ArrayBuffer

import org.apache.spark.sql.catalyst.expressions.UnsafeRow

/** Pairs a `row` of a block with a right row of `cell`. The tag is null for a row that has no match. */
private[join] final case class Match(row: Int, tag: UnsafeRow, score: Double, cell: Int)

/** Keeps what the rows of a block have found so far. There is one kind for each [[Question]]. */
private[join] sealed abstract class Matches {

  /** No higher score can matter to `row`. */
  def bound(row: Int): Double

  /** Takes a vector of `chunk` that it wants, and whose score is within the bound. */
  def add(row: Int, chunk: Chunk, center: Int, score: Double): Unit

  /** If this is false, the pair cannot matter, however near it is. */
  def wants(row: Int, chunk: Chunk, center: Int): Boolean = true

  /** Hands over the matches that need not be kept. They must be taken before any more are added. */
  def ready(): Iterator[Match] = Iterator.empty

  /** Returns the other matches of `row`, once all chunks have passed. */
  def rest(row: Int): Seq[Match] = Nil
}

private[join] final class PairsWithin(distance: Double) extends Matches {
  private var found = ArrayBuffer.empty[(Int, Chunk, Int, Double)]

  override def bound(row: Int): Double = distance

  override def add(row: Int, chunk: Chunk, center: Int, score: Double): Unit =
    found += ((row, chunk, center, score))

  override def ready(): Iterator[Match] = {
    val all = found
    found = ArrayBuffer.empty
    all.iterator.flatMap { case (row, chunk, center, score) =>
      chunk.tags(center).iterator.map(Match(row, _, score, chunk.cell))
    }
  }
}

/**
 * Keeps for each row the least tag within `distance`, if that is less than its `own`. If it `isMutual`,
 * each vector of a chunk also matches the least row within `distance`, with all its greater tags.
 */
private[join] final class LeastTags(
    distance: Double,
    own: Array[UnsafeRow],
    tags: Tags,
    isMutual: Boolean
) extends Matches {
  private val least = new Array[Match](own.length)
  private var greater = List.empty[Iterator[Match]]

  /** Has the least row so far for each vector of the `current` chunk. */
  private val leastRows = mutable.LongMap.empty[Int]
  private var current: Chunk = _

  override def bound(row: Int): Double = distance

  override def add(row: Int, chunk: Chunk, center: Int, score: Double): Unit =
    if (lowersRow(row, chunk, center)) {
      least(row) = Match(row, chunk.tags(center).head, score, chunk.cell)
    } else {
      if (current ne chunk) leastRows.clear()
      current = chunk
      leastRows(center.toLong) = row
      greater ::= chunk.tags(center).iterator.map(Match(row, _, score, chunk.cell))
    }

  override def wants(row: Int, chunk: Chunk, center: Int): Boolean =
    lowersRow(row, chunk, center) || (isMutual && tags.lt(own(row), chunk.tags(center).head) &&
      ((current ne chunk) || leastRows.get(center.toLong).forall(it => tags.lt(own(row), own(it)))))

  override def ready(): Iterator[Match] = {
    val all = greater
    greater = Nil
    all.iterator.flatten
  }

  override def rest(row: Int): Seq[Match] = Option(least(row)).toList

  private def lowersRow(row: Int, chunk: Chunk, center: Int): Boolean =
    tags.lt(chunk.tags(center).head, if (least(row) == null) own(row) else least(row).tag)
}

/**
 * Keeps the `n` best matches of each row. Once their tags take more than `mostBytes`, they are handed
 * over and only their scores stay, so the caller must then choose the best of all that it gets.
 */
private[join] final class NearestMatches(rows: Int, n: Int, tags: Tags, mostBytes: Long)
    extends Matches {
  private val bounds = Array.fill(rows)(Double.PositiveInfinity)
  private var bytes = 0L

  /** A match that was handed over counts as the worse of two, so that it keeps none out. */
  private val order: Ordering[Match] = (a, b) =>
    if (a.score != b.score) java.lang.Double.compare(a.score, b.score)
    else if (a.tag == null || b.tag == null) java.lang.Boolean.compare(a.tag == null, b.tag == null)
    else tags.compare(a.tag, b.tag)

  private val worstFirst = Collections.reverseOrder(order)
  private val heaps = Array.fill(rows)(new PriorityQueue[Match](1, worstFirst))

  override def bound(row: Int): Double = bounds(row)

  /** Records that `row` will get `n` matches of at most this score. */
  def tighten(row: Int, score: Double): Unit = if (score < bounds(row)) bounds(row) = score

  def count(row: Int): Int = heaps(row).size

  def forget(row: Int): Unit = heaps(row).clear()

  override def add(row: Int, chunk: Chunk, center: Int, score: Double): Unit = {
    val heap = heaps(row)
    val offered = chunk.tags(center).iterator.map(Match(row, _, score, chunk.cell))
    for (better <- offered.takeWhile(it => heap.size < n || order.lt(it, heap.peek))) {
      if (heap.size == n) bytes -= Option(heap.poll().tag).fold(0)(_.getSizeInBytes)
      heap.add(better)
      bytes += better.tag.getSizeInBytes
    }
    if (heap.size == n) tighten(row, heap.peek.score)
  }

  override def ready(): Iterator[Match] = if (bytes <= mostBytes) Iterator.empty
  else {
    bytes = 0
    Iterator.range(0, rows).flatMap { row =>
      val all = sorted(row)
      forget(row)
      all.foreach(it => heaps(row).add(it.copy(tag = null)))
      all.filter(_.tag != null)
    }
  }

  override def rest(row: Int): Seq[Match] = sorted(row).filter(_.tag != null)

  private def sorted(row: Int): List[Match] =
    heaps(row).toArray(new Array[Match](0)).toList.sorted(order)
}
