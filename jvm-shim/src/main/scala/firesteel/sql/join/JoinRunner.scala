package firesteel.sql.join

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.expressions.{BoundReference, UnsafeProjection, UnsafeRow}
import org.apache.spark.sql.execution.metric.SQLMetric

/** Is one input of a join. It `isCheap` if reading it again costs little and gives the same rows. */
private[join] final case class Side(rows: RDD[UnsafeRow], fields: Int, isCheap: Boolean) {

  /** Can be read several times, while the input is computed once. Each row stays in its partition. */
  lazy val stored: RDD[UnsafeRow] =
    if (isCheap) rows else Shuffles.move(rows, fields, rows.getNumPartitions)((_, from) => from)
}

/**
 * Surveys the sides of a join, and chooses how they meet. It runs jobs on the driver, as a global sort
 * does to choose its ranges.
 *
 * @param right has [[RightRow]]s. It is empty if the left side is joined with itself.
 * @param unsized lacks its `blockBytes`
 */
private[join] final class JoinRunner(
    left: Side,
    right: Option[Side],
    unsized: JoinTasks,
    output: Output,
    pairs: SQLMetric
) {
  import JoinRunner._
  import unsized.spec

  private val context = left.rows.context
  private val slots = context.defaultParallelism
  private val ofLeft =
    Survey.of(left.stored, unsized.left, if (right.isEmpty) 0 else Survey.DriverBytes, _ => 0)
  private val join = unsized.copy(blockBytes =
    unsized.settings.blockSize.getOrElse((ofLeft.taskHeap / 6).min(MostBlockBytes).max(1L << 20))
  )

  /** Returns the rows, and the cells that each left row visits unless it visits all. */
  def run(): (RDD[UnsafeRow], Option[Route]) = right match {
    case _ if ofLeft.rows == 0 => (context.emptyRDD[UnsafeRow], None)
    case Some(side) if leftIsOneBlock && !mayProbe =>
      (BroadcastJoin(ofLeft.collect(), left.fields, side.rows, join, output, pairs), None)
    case Some(side) =>
      val ofRight = survey(side.stored)
      val isSmall = ofRight.bytes + Block.MatchBytes * ofRight.rows <= join.blockBytes / 4
      val more = rowBytes(ofRight.rows, if (isSmall) 0 else ofRight.widest.min(WidestTag))
      val isSpread = isSmall && left.stored.getNumPartitions >= slots
      val blocks = if (isSpread) left.stored else spread(more)
      if (isSmall || ofRight.widest <= WidestTag) {
        shuffled(blocks, more, side.stored, ofRight, join, output)
      } else {
        val numbering = new Numbering(side.stored, ofRight, join)
        val (numbers, layout) = (join.copy(tags = Numbering.Numbers), Numbering.withNumbers(output))
        val (matches, route) = shuffled(blocks, more, numbering.numbered, ofRight, numbers, layout)
        (numbering.restore(matches, output), route)
      }
    case None =>
      // Both roles are read from one shuffle, so they have the same rows whatever the input does.
      val more = rowBytes(ofLeft.rows, WidestTag)
      val (blocks, features) = (spread(more), join.left)
      val columns =
        RightRow.of(BoundReference(features.field, features.dataType, true), join.id.toList)
      val rows = blocks.mapPartitions { all =>
        val projection = UnsafeProjection.create(columns)
        all.map(projection(_))
      }
      shuffled(blocks, more, rows, survey(rows), join, output)
  }

  /** Only the number of rows decides this, so that an inexact result does not depend on their width. */
  private def mayProbe: Boolean = spec.recall < 1 && ofLeft.rows >= 8L * join.chunkRows

  private def leftIsOneBlock: Boolean = ofLeft.bytes <= Survey.DriverBytes &&
    ofLeft.bytes + ofLeft.rows * rowBytes(Long.MaxValue, 0) <= join.blockBytes / 2

  private def survey(rows: RDD[UnsafeRow]): Survey = {
    val tags = join.tags
    Survey.of(rows, join.right, 0, tags.in(_).getSizeInBytes)
  }

  /** Returns what a left row and its matches take of the heap, beside the row's own bytes. */
  private def rowBytes(rightRows: Long, tagBytes: Long): Long =
    Block.RowBytes + spec.mostMatches.fold(0L)(rightRows.min(_)) * (Block.MatchBytes + tagBytes)

  /** Every block costs a pass over the right side, so there are few, in whole waves of tasks. */
  private def spread(rowBytes: Long): RDD[UnsafeRow] = {
    val needed = (1.05 * (ofLeft.bytes + ofLeft.rows.toDouble * rowBytes) / join.blockBytes).ceil
    val inWaves = (needed / slots).ceil * slots
    val count = inWaves.min((ofLeft.rows / join.chunkRows).toDouble).max(needed)
    val (features, id) = (join.left, join.id)
    lazy val idOf = UnsafeProjection.create(id.toList)
    // A row must go to the same task after a retry, even if its other columns then differ. Copies of a
    // vector that lie in different partitions go to different tasks.
    Shuffles.move(left.stored, left.fields, count.min(ofLeft.rows.toDouble).toInt) { (row, from) =>
      if (id.nonEmpty) idOf(row).hashCode else Option(features.in(row)).fold(0)(_.hashCode) + from
    }
  }

  private def shuffled(
      blocks: RDD[UnsafeRow],
      rowBytes: Long,
      rightRows: RDD[UnsafeRow],
      ofRight: Survey,
      join: JoinTasks,
      output: Output
  ): (RDD[UnsafeRow], Option[Route]) = {
    // No bound spares the exact n nearest many of their cells.
    val mayPrune = mayProbe || spec.maxDistance.nonEmpty
    val cells = if (mayPrune) Cells.fit(rightRows, ofRight, ofLeft.rows, join) else None
    val shuffled = new ShuffledJoin(rightRows, ofRight.bytes, cells, join)
    val route = cells.flatMap { cells =>
      val probes = if (mayProbe) measure(cells, shuffled.chunks, rowBytes, join) else None
      probes.orElse(spec.maxDistance.map(Margins.of(cells, shuffled.chunks, _, join)))
    }
    (shuffled.run(blocks, rowBytes + route.fold(0)(_.cells.count / 8), route, output, pairs), route)
  }

  private def measure(cells: Cells, chunks: RDD[UnsafeRow], rowBytes: Long, join: JoinTasks) = {
    val room = join.blockBytes / (ofLeft.vectorBytes + rowBytes)
    val wanted = Probes.sampleSize(spec).min(ofLeft.rows / 4)
    val (sample, fields) = (ofLeft.sample(wanted, join.id), 1 + join.id.size)
    val perTask = (sample.length / slots + 1L).max(256).min(room).max(1).toInt
    val packed = sample.grouped(perTask).map(rows => PackedRows(rows.iterator)).toList
    val shared = context.broadcast(packed)
    val rows = context
      .parallelize(packed.indices, packed.length.max(1))
      .flatMap(at => PackedRows.unpack(shared.value(at), fields).iterator)
    // With more probes than these, the exact join is about as fast.
    val most = if (spec.maxDistance.isEmpty) cells.count * 3 / 4 else cells.count / 4
    val ofSample =
      join.copy(left = join.left.copy(field = 0), id = join.id.map(_.copy(ordinal = 1)))
    Probes.measure(cells, rows, chunks, most, ofSample)
  }
}

private object JoinRunner {

  /** Larger blocks would save little, and make tasks long. */
  private final val MostBlockBytes = 256L << 20

  /** Wider tags are numbered, unless all of them together are small. */
  private final val WidestTag = 128L
}
