package firesteel.sql.join

import java.io.ByteArrayOutputStream
import java.nio.ByteBuffer

import scala.collection.mutable

import org.apache.spark.SparkEnv
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.expressions.UnsafeRow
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
 * @param taskHeap is the least heap that an executor has for each of its task slots
 */
private[join] final class Survey private (
    side: RDD[UnsafeRow],
    parts: Array[(Array[Long], Array[Byte])]
) {
  val rows: Long = parts.map(_._1(0)).sum
  val bytes: Long = parts.map(_._1(1)).sum
  val widest: Long = parts.map(_._1(2)).foldLeft(0L)(_ max _)
  val taskHeap: Long = parts.map(_._1(3)).foldLeft(Long.MaxValue)(_ min _)

  def rowBytes: Long = bytes / rows.max(1) + 1

  /** Returns all rows. It reads again only the partitions that were too large to come along. */
  def collect(): Array[Array[Byte]] = {
    val missing = parts.indices.filter(parts(_)._2 == null)
    val pack = (all: Iterator[UnsafeRow]) => PackedRows(all)
    val late =
      if (missing.isEmpty) Map.empty[Int, Array[Byte]]
      else missing.zip(side.context.runJob(side, pack, missing)).toMap
    Array.tabulate(parts.length)(at => late.getOrElse(at, parts(at)._2))
  }

  /**
   * Draws about `wanted` rows with different vectors. It goes by their hashes, so the sample and its
   * order do not depend on the partitions.
   */
  def sample(features: Features, fields: Int, wanted: Long): Array[UnsafeRow] = {
    val share = wanted.min(Survey.DriverBytes / rowBytes).toDouble / rows
    val drawn = side.mapPartitions { all =>
      val chosen = all.filter { row =>
        !row.isNullAt(features.field) && (features.in(row).hash >>> 11) < share * (1L << 53)
      }
      Iterator(PackedRows(Survey.distinct(chosen, features).iterator))
    }
    Survey.distinct(drawn.collect().iterator.flatMap(PackedRows.unpack(_, fields)), features)
  }
}

private[join] object Survey {

  /** The driver collects at most about this much of a side. */
  val DriverBytes: Long = (Runtime.getRuntime.maxMemory / 16).min(64L << 20)

  /** @param keptBytes is how much of the rows may come along, in case they are all wanted */
  def of(side: RDD[UnsafeRow], keptBytes: Long, width: UnsafeRow => Int): Survey = {
    val share = keptBytes / side.getNumPartitions.max(1)
    val survey = (all: Iterator[UnsafeRow]) => {
      var rows, bytes, widest = 0L
      val kept = PackedRows(all.filter { row =>
        rows += 1
        bytes += row.getSizeInBytes
        widest = widest.max(width(row).toLong)
        bytes <= share
      })
      (Array(rows, bytes, widest, taskHeap), if (bytes <= share) kept else null)
    }
    new Survey(side, side.context.runJob(side, survey))
  }

  private def taskHeap: Long = {
    val spark = new SparkSettings(SparkEnv.get.conf)
    val threads = """local\[(\d+).*""".r.findFirstMatchIn(spark.master).map(_.group(1).toInt)
    val cores =
      threads.orElse(spark.executorCores).getOrElse(Runtime.getRuntime.availableProcessors)
    (Runtime.getRuntime.maxMemory / (cores / spark.cpusPerTask).max(1)).toLong
  }

  /** Keeps one row for each vector, whatever order they come in. */
  private def distinct(rows: Iterator[UnsafeRow], features: Features): Array[UnsafeRow] = {
    val kept = mutable.TreeMap.empty[Long, UnsafeRow]
    for (row <- rows) {
      val hash = features.in(row).hash
      if (kept.get(hash).forall(_.hashCode > row.hashCode)) kept(hash) = row.copy()
    }
    kept.values.toArray
  }
}
