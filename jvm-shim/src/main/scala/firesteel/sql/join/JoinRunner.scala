package firesteel.sql.join

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.expressions.{BoundReference, UnsafeProjection, UnsafeRow}
import org.apache.spark.sql.execution.metric.SQLMetric

/** Is one input of a join. It `isCheap` if reading it again costs little and gives the same rows. */
private[join] final case class Side(rows: RDD[UnsafeRow], fields: Int, isCheap: Boolean) {

  /** Can be read several times, while the input is computed once. */
  lazy val stored: RDD[UnsafeRow] =
    if (isCheap) rows else Shuffles.spread(rows, fields, rows.getNumPartitions)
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
  private val ofLeft = Survey.of(left.stored, if (right.isEmpty) 0 else Survey.DriverBytes, _ => 0)
  private val join = unsized.copy(blockBytes =
    unsized.settings.blockSize.getOrElse((ofLeft.taskHeap / 6).min(MostBlockBytes).max(1L << 20))
  )

  /** Returns the rows, and the cells that each left row visits unless it visits all. */
  def run(): (RDD[UnsafeRow], Option[Route]) = right match {
    case _ if ofLeft.rows == 0 => (context.emptyRDD[UnsafeRow], None)
    case Some(side) if leftIsOneBlock =>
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

  private def leftIsOneBlock: Boolean = ofLeft.bytes <= Survey.DriverBytes &&
    ofLeft.bytes + ofLeft.rows * rowBytes(Long.MaxValue, 0) <= join.blockBytes / 2

  private def survey(rows: RDD[UnsafeRow]): Survey = {
    val tags = join.tags
    Survey.of(rows, 0, tags.in(_).getSizeInBytes)
  }

  /** Returns what a left row and its matches take of the heap, beside the row's own bytes. */
  private def rowBytes(rightRows: Long, tagBytes: Long): Long =
    Block.RowBytes + spec.mostMatches.fold(0L)(rightRows.min(_)) * (Block.MatchBytes + tagBytes)

  /** Every block costs a pass over the right side, so there are few, in whole waves of tasks. */
  private def spread(rowBytes: Long): RDD[UnsafeRow] = {
    val needed = (1.05 * (ofLeft.bytes + ofLeft.rows.toDouble * rowBytes) / join.blockBytes).ceil
    val inWaves = (needed / slots).ceil * slots
    val count = inWaves.min((ofLeft.rows / join.chunkRows).toDouble).max(needed)
    Shuffles.spread(left.stored, left.fields, count.min(ofLeft.rows.toDouble).toInt)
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
    val mayPrune = spec.recall < 1 || spec.maxDistance.nonEmpty
    val cells = if (mayPrune) Cells.fit(rightRows, ofRight, ofLeft.rows, join) else None
    val shuffled = new ShuffledJoin(rightRows, ofRight.bytes, cells, join)
    val route = cells.flatMap { cells =>
      val probes = if (spec.recall < 1) measure(cells, shuffled.chunks, rowBytes, join) else None
      probes.orElse(spec.maxDistance.map(Margins.of(cells, shuffled.chunks, _, join)))
    }
    (shuffled.run(blocks, rowBytes + route.fold(0)(_.cells.count / 8), route, output, pairs), route)
  }

  private def measure(cells: Cells, chunks: RDD[UnsafeRow], rowBytes: Long, join: JoinTasks) = {
    val room = join.blockBytes / (ofLeft.rowBytes + rowBytes)
    val wanted = Probes.sampleSize(spec).min(ofLeft.rows / 4)
    val (sample, fields) = (ofLeft.sample(join.left, left.fields, wanted), left.fields)
    val perTask = (sample.length / slots + 1L).max(256).min(room).max(1).toInt
    val packed = sample.grouped(perTask).map(rows => PackedRows(rows.iterator)).toList
    val shared = context.broadcast(packed)
    val rows = context
      .parallelize(packed.indices, packed.length.max(1))
      .flatMap(at => PackedRows.unpack(shared.value(at), fields).iterator)
    // With more probes than these, the exact join is about as fast.
    val most = if (spec.maxDistance.isEmpty) cells.count * 3 / 4 else cells.count / 4
    Probes.measure(cells, rows, chunks, most, join)
  }
}

private object JoinRunner {

  /** Larger blocks would save little, and make tasks long. */
  private final val MostBlockBytes = 256L << 20

  /** Wider tags are numbered, unless all of them together are small. */
  private final val WidestTag = 128L
}
