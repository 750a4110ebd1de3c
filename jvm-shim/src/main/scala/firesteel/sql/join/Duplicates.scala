package firesteel.sql.join

import java.util.HashMap

import scala.collection.mutable

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{
  CreateStruct,
  Literal,
  UnsafeProjection,
  UnsafeRow
}
import org.apache.spark.sql.types.{DataType, LongType}

/**
 * Joins a table with itself. The entries of its chunks are also the left rows, so copies of a vector
 * are searched once. The search gives pairs of an id and a lesser one, which `restore` takes.
 *
 * @param more is what an entry and its match take of the heap, beside the entry's own bytes
 */
private[join] final class Duplicates(more: Long, join: JoinTasks) extends LeftRows {
  override def fields: Int = Chunk.EntryFields

  override def pointOf(entry: UnsafeRow): Point = Chunk.pointOf(entry, join)

  override def joinNext(rows: Iterator[UnsafeRow])(
      search: Block.Rows => Iterator[Match]
  ): Iterator[UnsafeRow] = {
    val kept = Block.copyNext(rows, join.blockBytes, more)
    val withIds = kept.map(it => (it, Chunk.tagsOf(it, join).next().copy()))
    // Rows of one cell visit much the same others, so they are best left side by side.
    val (entries, ids) = (if (join.isMutual) withIds else withIds.sortBy(_._2)(join.tags)).unzip
    val toUnsafe = pairLayout()
    def pair(id: UnsafeRow, lesser: UnsafeRow) = toUnsafe(InternalRow(id, lesser, 0L))
    search(Block.Rows(entries.map(pointOf), ids, Chunk.sketchesOf(entries))).flatMap { found =>
      val (own, copies) = (ids(found.row), Chunk.tagsOf(entries(found.row), join))
      if (found.tag == null) copies.drop(1).map(pair(_, own))
      else if (join.tags.lt(found.tag, own)) copies.map(pair(_, found.tag))
      else Iterator(pair(found.tag, own))
    }
  }

  /**
   * Gives each of the table's `rows` the least of its `pairs`. A task keeps its ids on the heap.
   *
   * @param searched are the entries, if the `rows` may have been computed again since, and differently
   */
  def restore(
      rows: RDD[UnsafeRow],
      pairs: RDD[UnsafeRow],
      searched: Option[RDD[UnsafeRow]],
      tasks: Int,
      output: Output
  ): RDD[UnsafeRow] = {
    val (at, mayDiffer) = (output.columns.length, searched.nonEmpty)
    val kept = rows.mapPartitions { all =>
      val project =
        UnsafeProjection.create(output.columns :+ CreateStruct(join.id.toList) :+ Literal(0L))
      all.map { row =>
        val projected = project(row)
        if (mayDiffer) projected.setLong(at + 1, Option(join.left.in(row)).fold(0L)(_.hash))
        projected
      }
    }
    // One stage gives both, so Spark never mixes two runs of them.
    val found = searched.fold(pairs)(entries => pairs ++ entries.mapPartitions(hashesOf))
    val byId = Shuffles.move(found, 3, tasks)((pair, _) => pair.getStruct(0, 1).hashCode)
    Shuffles
      .move(kept, at + 2, tasks)((row, _) => row.getStruct(at, 1).hashCode)
      .zipPartitions(byId) { (rows, pairs) =>
        val (least, seen) = (new HashMap[UnsafeRow, UnsafeRow], new UnsafeRow(1))
        val hashes = mutable.Map.empty[UnsafeRow, Long]
        for (pair <- pairs; id = pair.getStruct(0, 1).copy()) {
          if (pair.isNullAt(1)) requireOnce(id, hashes.put(id, pair.getLong(2)).isEmpty)
          else least.merge(id, pair.getStruct(1, 1).copy(), join.tags.min(_, _))
        }
        val write = output.renumbered.writer()
        rows.map { row =>
          val id = row.getStruct(at, 1).copy()
          val found = least.put(id, seen)
          requireOnce(id, found ne seen)
          if (hashes.remove(id).getOrElse(0L) != row.getLong(at + 1)) {
            requireOnce(id, rows.forall(_.getStruct(at, 1) != id))
            throw changed("The input")
          }
          write(row, found, 0)
        } ++ (if (hashes.isEmpty) Iterator.empty else throw changed("The input"))
      }
  }

  /** Pairs each id of the `entries` with the hash of its vector, in place of a lesser id. */
  private def hashesOf(entries: Iterator[UnsafeRow]): Iterator[UnsafeRow] = {
    val toUnsafe = pairLayout()
    for (entry <- entries; hash = pointOf(entry).hash; id <- Chunk.tagsOf(entry, join))
      yield toUnsafe(InternalRow(id, null, hash))
  }

  private def pairLayout(): UnsafeProjection =
    UnsafeProjection.create(Array[DataType](join.tags.struct, join.tags.struct, LongType))

  private def requireOnce(id: UnsafeRow, isFirst: Boolean): Unit = {
    def shown = id.get(0, join.tags.types.head)
    require(
      isFirst,
      s"The idCol of near_duplicates must differ from row to row, but has $shown twice"
    )
  }
}
