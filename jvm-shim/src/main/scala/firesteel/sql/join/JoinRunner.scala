package firesteel.sql.join

import org.apache.spark.firesteelbridge.UnrepeatableRDD.mayChange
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

  /** Only a table that is joined with itself has its ids measured. */
  private val ofLeft = {
    val id = unsized.id
    lazy val idOf = UnsafeProjection.create(id.toList)
    Survey.of(left.stored, unsized.left, if (right.isEmpty) 0 else Survey.DriverBytes) { row =>
      require(!id.exists(it => row.isNullAt(it.ordinal)), "The idCol of near_duplicates has a null")
      if (id.isEmpty) 0 else idOf(row).getSizeInBytes
    }
  }

  private val join = unsized.copy(blockBytes = unsized.settings.blockSize.getOrElse {
    val most = if (spec.recall < 1 || spec.maxDistance.nonEmpty) MostPrunedBytes else MostBlockBytes
    (ofLeft.taskHeap / 4 * 3).min(most).max(1L << 20)
  })

  /** Returns the rows, and the cells that each left row visits unless it visits all. */
  def run(): (RDD[UnsafeRow], Option[Route]) = right match {
    case _ if ofLeft.rows == 0 => (context.emptyRDD[UnsafeRow], None)
    case Some(side) if isBroadcast && candidates(side) * WidestTag <= join.blockBytes =>
      broadcast(side.rows, join, output)
    case Some(side) =>
      val tags = join.tags
      val ofRight = Survey.of(side.stored, join.right, 0)(tags.in(_).getSizeInBytes)
      def of(rows: RDD[UnsafeRow], join: JoinTasks, output: Output) =
        if (isBroadcast) broadcast(rows, join, output) else ofTwo(rows, ofRight, join, output)
      // Numbers cost a shuffle of the right side, so they must spare more than that.
      val isCheaper = if (isBroadcast) candidates(side) <= 2 * ofRight.rows else isSmall(ofRight)
      if (isCheaper || ofRight.widest <= WidestTag) of(side.stored, join, output)
      else {
        val numbering = new Numbering(side.stored, ofRight, join)
        val (numbers, layout) = (join.copy(tags = Numbering.Numbers), Numbering.withNumbers(output))
        val (matches, route) = of(numbering.numbered, numbers, layout)
        (numbering.restore(matches, output), route)
      }
    case None => withItself()
  }

  /** Only the number of rows decides this, so that an inexact result does not depend on their width. */
  private def mayProbe: Boolean = spec.recall < 1 && ofLeft.rows >= 8L * join.chunkRows

  private def isBroadcast: Boolean = !mayProbe && ofLeft.bytes <= Survey.DriverBytes &&
    ofLeft.bytes + ofLeft.rows * rowBytes(Long.MaxValue, 0) <= join.blockBytes / 2

  /** Counts the matches that a [[BroadcastJoin]] shuffles at most, if their tags can be wide. */
  private def candidates(right: Side): Long =
    if (join.tags.types.forall(UnsafeRow.isFixedLength) && 8 * join.tags.types.length < WidestTag) 0
    else ofLeft.rows * spec.mostMatches.getOrElse(0) * BroadcastJoin.tasksFor(right.rows)

  private def broadcast(rightRows: RDD[UnsafeRow], join: JoinTasks, output: Output) =
    (BroadcastJoin(ofLeft.collect(), left.fields, rightRows, join, output, pairs), None)

  private def isSmall(side: Survey): Boolean =
    side.bytes + Block.MatchBytes * side.rows <= join.blockBytes.min(MostBlockBytes) / 4

  /** Returns what a left row and its matches take of the heap, beside the row's own bytes. */
  private def rowBytes(rightRows: Long, tagBytes: Long): Long =
    Block.RowBytes + spec.mostMatches.fold(0L)(rightRows.min(_)) * (Block.MatchBytes + tagBytes)

  /** Every block costs a pass over the right side, so there are few, in whole waves of tasks. */
  private def tasksFor(bytes: Double): Int = {
    val needed = (1.1 * bytes / join.blockBytes).ceil
    val inWaves = (needed / slots).ceil * slots
    inWaves.min((ofLeft.rows / join.chunkRows).toDouble).max(needed).min(ofLeft.rows.toDouble).toInt
  }

  private def ofTwo(rightRows: RDD[UnsafeRow], ofRight: Survey, join: JoinTasks, output: Output) = {
    val ofMatches =
      rowBytes(ofRight.rows, if (isSmall(ofRight)) 0 else ofRight.widest.min(WidestTag))
    val (shuffled, route) = prepare(rightRows, ofRight, ofRight.bytes, ofMatches, join) {
      (cells, chunks, distance) =>
        if (mayChange(chunks)) Margins.ofAny(cells, distance, spec.measure, isMutual = false)
        else Margins.of(cells, chunks, distance, join)
    }
    val more = ofMatches + route.fold(0)(_.rowBytes)
    val isWide = ofLeft.rowBytes - ofLeft.vectorBytes > WidestTag && !isSmall(ofRight)
    val held = ofLeft.rows.toDouble * (more + (if (isWide) ofLeft.vectorBytes else ofLeft.rowBytes))
    val (rows, features) = (new PlainRows(left.fields, isWide, more, join, output), join.left)
    val joined = meet(left.stored, ofLeft.bytes, held, rows, shuffled, route, join) {
      if (isSmall(ofRight) && left.stored.getNumPartitions >= slots) left.stored
      else
        // A row must go to the same task after a retry, even if its other columns then differ. Copies of
        // a vector that lie in different partitions go to different tasks.
        Shuffles.move(left.stored, left.fields, tasksFor(held)) { (row, from) =>
          Option(features.in(row)).fold(0)(_.hashCode) + from
        }
    }
    (joined, route)
  }

  private def withItself(): (RDD[UnsafeRow], Option[Route]) = {
    val vector = BoundReference(join.left.field, join.left.dataType, nullable = true)
    val columns = RightRow.of(vector, join.id.toList)
    val rightRows = left.stored.mapPartitions { all =>
      val projection = UnsafeProjection.create(columns)
      all.map(projection(_))
    }
    val idBytes = ofLeft.widest.min(ofLeft.rowBytes - ofLeft.vectorBytes + 16)
    val (bytes, ofMatch) = (ofLeft.rows * (ofLeft.vectorBytes + idBytes + 64), rowBytes(1, idBytes))
    val (shuffled, route) = prepare(rightRows, ofLeft, bytes, ofMatch, join) {
      (cells, _, distance) => Margins.ofAny(cells, distance, spec.measure, isMutual = true)
    }
    val more = ofMatch + route.fold(0)(_.rowBytes)
    val routed = join.copy(isMutual = route.exists(_.isInstanceOf[Margins]))
    val (duplicates, held) =
      (new Duplicates(more, routed), shuffled.storedBytes + ofLeft.rows.toDouble * more)
    val entries = shuffled.chunks.flatMap(Chunk.entries)
    val found = meet(entries, shuffled.storedBytes, held, duplicates, shuffled, route, routed) {
      entries.coalesce(tasksFor(held))
    }
    val tasks = tasksFor(ofLeft.rows * 2.0 * (Block.MatchBytes + idBytes))
      .max((ofLeft.bytes / OutputBytes).toInt)
    (duplicates.restore(left.stored, found, Some(entries).filter(mayChange), tasks, output), route)
  }

  /** Stores the right side, and finds the cells that a left row must visit. */
  private def prepare(
      rightRows: RDD[UnsafeRow],
      ofRight: Survey,
      rightBytes: Long,
      rowBytes: Long,
      join: JoinTasks
  )(margins: (Cells, RDD[UnsafeRow], Double) => Margins): (ShuffledJoin, Option[Route]) = {
    // No bound spares the exact n nearest many of their cells.
    val mayPrune = mayProbe || spec.maxDistance.nonEmpty
    val spared = if (mayProbe) sampleSize.toDouble / ofLeft.rows else 0
    val cells = if (mayPrune) Cells.fit(ofRight, ofLeft.rows, spared, join) else None
    val shuffled = new ShuffledJoin(
      rightRows,
      rightBytes + ofRight.rows * cells.fold(0)(_.sketchBytes),
      cells,
      join
    )
    val route = cells.flatMap { cells =>
      val probes = if (mayProbe) measure(cells, shuffled.chunks, rowBytes, join) else None
      probes.orElse(spec.maxDistance.map(margins(cells, shuffled.chunks, _)))
    }
    (shuffled, route)
  }

  /**
   * Sends the left `rows` to the regions that they visit, if that moves fewer bytes than passes of the
   * `blocks` over the whole right side.
   *
   * @param held is what they take of the heap, and `bytes` what they take of a shuffle
   */
  private def meet(
      rows: RDD[UnsafeRow],
      bytes: Long,
      held: Double,
      left: LeftRows,
      shuffled: ShuffledJoin,
      route: Option[Route],
      join: JoinTasks
  )(blocks: => RDD[UnsafeRow]): RDD[UnsafeRow] = {
    val mostVisits = (tasksFor(held) - 1.0) * shuffled.storedBytes / (Regions.CostOfACopy * bytes)
    // A table's copies in the regions could otherwise meet the chunks of a later run of it.
    val mayOutliveChunks = right.isEmpty && mayChange(rows)
    val inRegions = for {
      route <- route if spec.maxDistance.nonEmpty && mostVisits > 1 && !mayOutliveChunks
      visits = Regions.visits(rows, left, route, join) if visits < mostVisits && !shuffled.hasStrays
    } yield {
      val count = tasksFor(visits * held).min(shuffled.placement.partitions).max(1)
      val regions = new Regions(count, shuffled.placement)
      (regions.spread(rows, left, route, join), regions)
    }
    shuffled.run(inRegions.fold(blocks)(_._1), left, route, inRegions.map(_._2), join, pairs)
  }

  private def sampleSize: Long = Probes.sampleSize(spec).min(ofLeft.rows / 4)

  private def measure(cells: Cells, chunks: RDD[UnsafeRow], rowBytes: Long, join: JoinTasks) = {
    val room = join.blockBytes / (ofLeft.vectorBytes + rowBytes)
    val (sample, fields) = (ofLeft.sample(sampleSize, join.id), 1 + join.id.size)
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

  /** Larger blocks would save little where every pair is compared, and make tasks long. */
  private final val MostBlockBytes = 256L << 20

  /** Where cells spare most pairs, a pass costs about as much as its search. */
  private final val MostPrunedBytes = 2L << 30

  /** The columns beside a vector stay out of the search if they are wider than this. */
  private final val WidestTag = 128L

  private final val OutputBytes = 128L << 20
}
