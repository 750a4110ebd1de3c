package firesteel.sql.join

import java.io.ByteArrayOutputStream
import java.nio.ByteBuffer

import scala.collection.mutable

import org.apache.spark.SparkEnv
import org.apache.spark.firesteelbridge.UnrepeatableRDD.mayChange
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.expressions.{BoundReference, UnsafeProjection, UnsafeRow}
import org.apache.spark.unsafe.Platform

import firesteel.runtime.conf.SparkSettings

/** Lays rows out as one array of bytes, which any serializer takes and which needs no decoding. */
private[join] object PackedRows {
  def apply(rows: Iterator[UnsafeRow]): Array[Byte] = {
    val (bytes, length) = (new ByteArrayOutputStream, ByteBuffer.allocate(8))
    for (row <- rows) {
      bytes.write(length.putInt(0, row.getSizeInBytes).array)
      bytes.write(row.getBytes)
    }
    bytes.toByteArray
  }

  def unpack(bytes: Array[Byte], fields: Int): Array[UnsafeRow] = {
    val (buffer, rows) = (ByteBuffer.wrap(bytes), Array.newBuilder[UnsafeRow])
    var at = 0
    while (at < bytes.length) {
      val row = new UnsafeRow(fields)
      row.pointTo(bytes, Platform.BYTE_ARRAY_OFFSET + at + 8L, buffer.getInt(at))
      rows += row
      at += 8 + row.getSizeInBytes
    }
    rows.result()
  }
}

/**
 * Tells how large one side of a join is.
 *
 * @param widest is the greatest `width` of a row
 * @param taskHeap is the least heap that Spark leaves unmanaged for each task slot of an executor
 */
private[join] final class Survey private (
    side: RDD[UnsafeRow],
    features: Features,
    parts: Array[(Array[Long], Array[Byte])]
) {
  val rows: Long = parts.map(_._1(0)).sum
  val bytes: Long = parts.map(_._1(1)).sum
  val widest: Long = parts.map(_._1(2)).foldLeft(0L)(_ max _)
  val taskHeap: Long = parts.map(_._1(3)).foldLeft(Long.MaxValue)(_ min _)

  def rowBytes: Long = bytes / rows.max(1) + 1

  /** Is the mean size of a row's vector, which does not depend on the other columns of the query. */
  def vectorBytes: Long = parts.map(_._1(4)).sum / rows.max(1) + 1

  /** Returns all rows. It reads again only the partitions that were too large to come along. */
  def collect(): Array[Array[Byte]] = {
    val large = parts.indices.filter(parts(_)._2 == null)
    // Spark keeps two runs of a side apart only within one job.
    val missing = if (large.nonEmpty && mayChange(side)) parts.indices else large
    val pack = (all: Iterator[UnsafeRow]) => PackedRows(all)
    val late =
      if (missing.isEmpty) Map.empty[Int, Array[Byte]]
      else missing.zip(side.context.runJob(side, pack, missing)).toMap
    Array.tabulate(parts.length)(at => late.getOrElse(at, parts(at)._2))
  }

  /**
   * Draws about `wanted` vectors, each in a row with its `id` if there is one. It goes by their hashes,
   * so the sample depends on neither the partitions nor the other columns.
   *
   * @param skipped is the share of the hashes, from the least on, that it leaves to another sample
   */
  def draw(wanted: Long, skipped: Double, id: Option[BoundReference]): RDD[UnsafeRow] = {
    val (share, features) = (wanted.toDouble / rows, this.features)
    val columns = BoundReference(features.field, features.dataType, nullable = true) :: id.toList
    side.mapPartitions { all =>
      val projection = UnsafeProjection.create(columns)
      // Copies of one vector would swamp a task, and matter only if they differ in their ids.
      val seen = mutable.Set.empty[Long]
      all
        .filterNot(_.isNullAt(features.field))
        .filter { row =>
          val hash = features.in(row).hash
          val place = (hash >>> 11).toDouble / (1L << 53) - skipped
          place >= 0 && place < share && (id.nonEmpty || seen.add(hash))
        }
        .map(projection(_))
    }
  }

  /** Collects the different vectors of a draw, in an order of their own. */
  def sample(wanted: Long, id: Option[BoundReference]): Array[UnsafeRow] = {
    val first = features.copy(field = 0)
    val drawn = draw(wanted.min(Survey.SampleBytes / vectorBytes), 0, id)
      .mapPartitions(all => Iterator(PackedRows(Survey.distinct(all, first).iterator)))
    Survey.distinct(drawn.collect().iterator.flatMap(PackedRows.unpack(_, 1 + id.size)), first)
  }
}

private[join] object Survey {

  /** The driver collects at most about this much of a side. Kryo's buffer has 64 MiB by default. */
  val DriverBytes: Long = (Runtime.getRuntime.maxMemory / 16).min(40L << 20)

  /** A sample decides an inexact result, so its size must not depend on the heap. */
  final val SampleBytes = 32L << 20

  /** Spark keeps this much of the heap for its own objects. */
  private final val ReservedBytes = 300L << 20

  /** @param keptBytes is how much of the rows may come along, in case they are all wanted */
  def of(side: RDD[UnsafeRow], features: Features, keptBytes: Long)(
      width: UnsafeRow => Int
  ): Survey = {
    val share = keptBytes / side.getNumPartitions.max(1)
    val survey = (all: Iterator[UnsafeRow]) => {
      var rows, bytes, widest, vectorBytes = 0L
      val kept = PackedRows(all.filter { row =>
        rows += 1
        bytes += row.getSizeInBytes
        widest = widest.max(width(row).toLong)
        vectorBytes += features.bytesIn(row)
        bytes <= share
      })
      (Array(rows, bytes, widest, taskHeap, vectorBytes), if (bytes <= share) kept else null)
    }
    new Survey(side, features, side.context.runJob(side, survey))
  }

  private def taskHeap: Long = {
    val spark = new SparkSettings(SparkEnv.get.conf)
    val threads = """local\[(\d+).*""".r.findFirstMatchIn(spark.master).map(_.group(1).toInt)
    // Unless Spark is told otherwise, a container gets one core, and any other executor its whole host.
    def usual = if (spark.executorContainer.nonEmpty) 1 else Runtime.getRuntime.availableProcessors
    val cores = threads.orElse(spark.executorCores).getOrElse(usual)
    val unmanaged = (Runtime.getRuntime.maxMemory - ReservedBytes) * (1 - spark.memoryFraction)
    (unmanaged / (cores / spark.cpusPerTask).max(1)).toLong
  }

  /** Keeps one row for each vector, whatever order they come in. */
  def distinct(rows: Iterator[UnsafeRow], features: Features): Array[UnsafeRow] = {
    val kept = mutable.TreeMap.empty[Long, UnsafeRow]
    for (row <- rows) {
      val hash = features.in(row).hash
      if (kept.get(hash).forall(_.hashCode > row.hashCode)) kept(hash) = row.copy()
    }
    kept.values.toArray
  }
}
