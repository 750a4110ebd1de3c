package firesteel.sql.join

import java.util.HashMap

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{CreateStruct, UnsafeProjection, UnsafeRow}
import org.apache.spark.sql.types.{DataType, StructField, StructType}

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
      search: (Array[Point], Array[UnsafeRow]) => Iterator[Match]
  ): Iterator[UnsafeRow] = {
    val kept = Block.next(rows, join.blockBytes)(_.getSizeInBytes + more).map(_.copy()).toArray
    val withIds = kept.map(it => (it, Chunk.tagsOf(it, join).next().copy()))
    // Rows of one cell visit much the same others, so they are best left side by side.
    val (entries, ids) = (if (join.isMutual) withIds else withIds.sortBy(_._2)(join.tags)).unzip
    val tag = StructType(join.tags.types.map(StructField("", _)))
    val toUnsafe = UnsafeProjection.create(Array[DataType](tag, tag))
    def pair(id: UnsafeRow, lesser: UnsafeRow) = toUnsafe(InternalRow(id, lesser))
    search(entries.map(pointOf), ids).flatMap { found =>
      val (own, copies) = (ids(found.row), Chunk.tagsOf(entries(found.row), join))
      if (found.tag == null) copies.drop(1).map(pair(_, own))
      else if (join.tags.lt(found.tag, own)) copies.map(pair(_, found.tag))
      else Iterator(pair(found.tag, own))
    }
  }

  /** Gives each of the table's `rows` the least of its `pairs`. A task keeps its ids on the heap. */
  def restore(
      rows: RDD[UnsafeRow],
      pairs: RDD[UnsafeRow],
      tasks: Int,
      output: Output
  ): RDD[UnsafeRow] = {
    val at = output.columns.length
    val kept = rows.mapPartitions { all =>
      val project = UnsafeProjection.create(output.columns :+ CreateStruct(join.id.toList))
      all.map(project(_))
    }
    val byId = Shuffles.move(pairs, 2, tasks)((pair, _) => pair.getStruct(0, 1).hashCode)
    Shuffles
      .move(kept, at + 1, tasks)((row, _) => row.getStruct(at, 1).hashCode)
      .zipPartitions(byId) { (rows, pairs) =>
        val (least, seen) = (new HashMap[UnsafeRow, UnsafeRow], new UnsafeRow(1))
        for (pair <- pairs) {
          least.merge(pair.getStruct(0, 1).copy(), pair.getStruct(1, 1).copy(), join.tags.min(_, _))
        }
        val write = output.renumbered.writer()
        rows.map { row =>
          val id = row.getStruct(at, 1).copy()
          val found = least.put(id, seen)
          require(
            found ne seen,
            s"The idCol of near_duplicates must differ from row to row, but has ${id
                .get(0, join.tags.types.head)} twice"
          )
          write(row, found, 0)
        }
      }
  }
}
