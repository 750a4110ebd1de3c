package firesteel.sql.join

import scala.collection.mutable

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{UnsafeProjection, UnsafeRow}
import org.apache.spark.sql.catalyst.util.GenericArrayData
import org.apache.spark.sql.types._
import org.apache.spark.unsafe.types.ByteArray

/**
 * Holds some right rows of one cell, which a search takes as its centres. Equal vectors are stored
 * once, with the sorted tags of their rows. In a regular chunk all are regular and of one length.
 *
 * @param sketches are those of the points, one after another
 */
private[join] final class Chunk(
    val cell: Int,
    val isRegular: Boolean,
    val points: Array[Point],
    val tags: Array[Array[UnsafeRow]],
    val sketches: Option[Array[Byte]] = None
) {
  def halves: Iterator[Chunk] = {
    val half = (points.length + 1) / 2
    Iterator(0, half).map { first =>
      new Chunk(cell, isRegular, points.slice(first, first + half), tags.slice(first, first + half))
    }
  }
}

private[join] object Chunk {

  /** The library makes narrower sparse vectors dense. */
  final val WidestDense = 4096

  final val Fields = 3
  final val EntryFields = 5

  /** Gathers [[RightRow]]s. Those without a vector are dropped. */
  def gather(rows: Iterator[UnsafeRow], join: JoinTasks): Iterator[Chunk] = {
    val (regular, others) = (new Builder(join, isRegular = true), new Builder(join, false))
    rows.flatMap { row =>
      Option(join.right.in(row)).map(_.detached).flatMap { point =>
        val tag = join.tags.in(row).copy()
        if (join.spec.measure.kindOf(point, join.right) == Measure.Regular) {
          regular.add(RightRow.cellOf(row), point, tag)
        } else others.add(RightRow.NoCell, point, tag)
      }
    } ++ regular.finish() ++ others.finish()
  }

  /** Turns each chunk into one row, for a shuffle. */
  def encode(
      chunks: Iterator[Chunk],
      sketch: Option[Sketch],
      join: JoinTasks
  ): Iterator[UnsafeRow] = {
    val entry = new StructType()
      .add("size", IntegerType)
      .add("indices", ArrayType(IntegerType))
      .add("values", ArrayType(if (join.right.holdsFloats) FloatType else DoubleType))
      .add("tags", ArrayType(join.tags.struct))
      .add("sketch", BinaryType)
    val toUnsafe =
      UnsafeProjection.create(Array[DataType](IntegerType, BooleanType, ArrayType(entry)))
    chunks.map { chunk =>
      val sketches =
        sketch.filter(it => chunk.isRegular && it.fits(chunk.points.head)).map(_.of(chunk.points))
      val entries = Array.tabulate[Any](chunk.points.length) { at =>
        val (point, tags) = (chunk.points(at), chunk.tags(at))
        InternalRow(
          point.size,
          point.indices,
          point.values,
          new GenericArrayData(tags.toArray[Any]),
          sketches.map(_.slice(at * Sketch.Width, (at + 1) * Sketch.Width)).orNull
        )
      }
      toUnsafe(InternalRow(chunk.cell, chunk.isRegular, new GenericArrayData(entries)))
    }
  }

  /** Views the *entries* of an encoded chunk. Each has one vector, and the tags of its rows. */
  def entries(encoded: UnsafeRow): Iterator[UnsafeRow] = {
    val array = encoded.getArray(2)
    Iterator.tabulate(array.numElements)(array.getStruct(_, EntryFields))
  }

  def pointOf(entry: UnsafeRow, join: JoinTasks): Point =
    Point(entry.getInt(0), entry.getArray(1), entry.getArray(2), join.right.holdsFloats)

  /** Returns nothing unless all `entries` have a sketch. */
  def sketchesOf(entries: Array[UnsafeRow]): Option[Array[Byte]] =
    Some(entries)
      .filterNot(_.exists(_.isNullAt(4)))
      .map(all => ByteArray.concat(all.map(_.getBinary(4)): _*))

  def tagsOf(entry: UnsafeRow, join: JoinTasks): Iterator[UnsafeRow] = {
    val (tags, fields) = (entry.getArray(3), join.tags.types.length)
    Iterator.tabulate(tags.numElements)(tags.getStruct(_, fields))
  }

  /** The tags are copied, since a match may keep one long after its chunk. */
  def decode(encoded: UnsafeRow, join: JoinTasks): Chunk = {
    val all = entries(encoded.copy()).toArray
    val (points, tags) = (all.map(pointOf(_, join)), all.map(tagsOf(_, join).map(_.copy()).toArray))
    new Chunk(encoded.getInt(0), encoded.getBoolean(1), points, tags, sketchesOf(all))
  }

  private final class Builder(join: JoinTasks, isRegular: Boolean) {
    private val groups = mutable.LinkedHashMap.empty[Point, List[UnsafeRow]]
    private var cell, columns = 0
    private var vectorBytes, tagBytes = 0L

    /** Returns the chunk so far, if the row cannot join it. */
    def add(rowCell: Int, point: Point, tag: UnsafeRow): Option[Chunk] = {
      val isDense = point.isSparse && point.size <= WidestDense
      val bytes = if (isDense) 8L * point.size else point.values.numElements * bytesOfValue(point)
      val fits = rowCell == cell && (point.size == columns || !isRegular) &&
        groups.size < join.chunkRows && (vectorBytes + bytes).max(tagBytes) <= join.chunkBytes
      val finished = if (fits) None else finish()
      val earlier = groups.getOrElse(point, Nil)
      groups(point) = tag :: earlier
      cell = rowCell
      columns = point.size
      if (earlier.isEmpty) vectorBytes += bytes
      tagBytes += 64 + tag.getSizeInBytes
      finished
    }

    def finish(): Option[Chunk] = if (groups.isEmpty) None
    else {
      // In a table that is joined with itself, the entries also stand for the left rows.
      val most = join.spec.mostMatches.filter(_ => join.id.isEmpty).getOrElse(Int.MaxValue)
      val all = groups.toArray.map { case (point, tags) =>
        (point, (if (tags.tail.isEmpty) tags else tags.sorted(join.tags).take(most)).toArray)
      }
      // The first vector within reach then has the least id.
      val (points, tags) = (if (join.id.isEmpty) all else all.sortBy(_._2.head)(join.tags)).unzip
      groups.clear()
      vectorBytes = 0
      tagBytes = 0
      Some(new Chunk(cell, isRegular, points, tags))
    }

    private def bytesOfValue(point: Point): Long = if (point.holdsFloats) 4 else 8
  }
}
