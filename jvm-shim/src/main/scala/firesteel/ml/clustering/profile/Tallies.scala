package firesteel.ml.clustering.profile

import java.nio.ByteBuffer

import org.apache.spark.{Partitioner, SparkEnv}
import org.apache.spark.network.util.JavaUtils
import org.apache.spark.rdd.{RDD, ShuffledRDD}
import org.apache.spark.serializer.JavaSerializer
import org.apache.spark.sql.{Column, DataFrame, Row}
import org.apache.spark.sql.functions._

import firesteel.runtime.rpc.OwnJar
import firesteel.sql.FastTransform
import firesteel.sql.nearest.{Centers, Shared}

/** Holds the tallies of each cluster and of all rows. The lists of columns are in a tally's order. */
private[profile] final case class Tallies(
    scalars: Seq[DescribedColumn],
    vectors: Seq[DescribedColumn],
    categories: Seq[DescribedColumn],
    clusters: IndexedSeq[ClusterTally],
    overall: ClusterTally
)

private[profile] object Tallies {

  /** To bound memory, the clusters times the numbers, elements or categories may not exceed this. */
  private val MostCells = 1 << 21
  private val MostCategories = 10000
  private val FewestCategories = 32

  /** Reads the rows once. The result has the same bits for the same partitions. */
  def of(
      model: Clusterer,
      rows: DataFrame,
      own: Seq[DescribedColumn],
      described: Seq[DescribedColumn]
  ): Tallies = {
    def ofKind(kinds: Kind*) = described.filter(_.kind.exists(kinds.contains))
    val scalars = ofKind(Kind.Number, Kind.Date)
    val (vectors, categories) = (ofKind(Kind.Elements), ofKind(Kind.Category))
    val perCluster = MostCells / model.centers.count
    require(
      described.size <= perCluster,
      s"With ${model.centers.count} clusters a profile can describe at most $perCluster columns, " +
        s"but got ${described.size}. Name the columns to describe."
    )
    val (plain, dates) = ((own ++ described.filterNot(isDate)).distinct, described.filter(isDate))
    val plainAt = plain.map(_.index).zipWithIndex.toMap
    def position(column: DescribedColumn) =
      3 + (if (isDate(column)) plain.size + dates.indexOf(column) else plainAt(column.index))
    val layout = TallyLayout(
      own.map(column => 3 + plainAt(column.index)).toArray,
      scalars.map(position).toArray,
      vectors.map(position).toArray,
      categories.map(position).toArray,
      widestVector = perCluster / vectors.size.max(1),
      mostCategories =
        (perCluster / categories.size.max(1)).max(FewestCategories).min(MostCategories)
    )
    OwnJar.ship(rows.sparkSession.sparkContext)
    FastTransform.install(rows.sparkSession)
    val found = tally(select(model, rows, plain, dates).rdd, layout, model.centers)
    val clusters = Vector.tabulate(model.centers.count)(found.getOrElse(_, layout.newTally))
    val overall = clusters.foldLeft(layout.newTally)(_.merge(_, layout.mostCategories))
    Tallies(scalars, vectors, categories, clusters, overall)
  }

  private def isDate(column: DescribedColumn): Boolean = column.kind.contains(Kind.Date)

  /** Columns go by position, since names may repeat or hold any character. */
  private def select(
      model: Clusterer,
      rows: DataFrame,
      plain: Seq[DescribedColumn],
      dates: Seq[DescribedColumn]
  ): DataFrame = {
    // New rows may come without the weights of those that the model was fitted to.
    val weightCol = model.weightCol.filter(name => rows.columns.exists(_.equalsIgnoreCase(name)))
    val weight = weightCol.fold(lit(1))(col).cast("double")
    val all =
      model.predict(rows).select(col(model.predictionCol), col(model.featuresCol), weight, col("*"))
    def at(position: Int) = col(s"c$position")
    val columns = (0 until 3).map(at) ++ plain.map(column => at(3 + column.index)) ++
      dates.map(column => inDays(at(3 + column.index)))
    all.toDF(all.columns.indices.map("c" + _): _*).select(columns: _*)
  }

  /** Counts the days since 1970, by the clock of the session's time zone. */
  private def inDays(time: Column): Column =
    unix_date(to_date(time)) + (hour(time) * 3600 + minute(time) * 60 + second(time)) / 86400.0

  private def tally(
      rows: RDD[Row],
      layout: TallyLayout,
      centers: Centers
  ): Map[Int, ClusterTally] = {
    val shared = Shared(centers, rows.context)
    val partial = rows.mapPartitionsWithIndex { (partition, its) =>
      val tallies = new PartitionTally(layout, shared.value)
      its.foreach(tallies.add)
      tallies.result.map { case (cluster, tally) => ((cluster, partition), tally) }
    }
    // Sorting merges each cluster's tallies in the partitions' order, and holds two at a time.
    val reducers = new ByCluster(centers.count.min(rows.getNumPartitions).max(1))
    // The tallies travel in Java's serialisation, because Kryo may refuse unregistered classes.
    val sorted = new ShuffledRDD[(Int, Int), ClusterTally, ClusterTally](partial, reducers)
      .setKeyOrdering(Ordering[(Int, Int)])
      .setSerializer(new JavaSerializer(rows.context.getConf))
    val merge = (sorted: Iterator[((Int, Int), ClusterTally)]) => {
      val clusters = sorted.foldLeft(List.empty[(Int, ClusterTally)]) {
        case ((last, sum) :: earlier, ((cluster, _), tally)) if cluster == last =>
          (last, sum.merge(tally, layout.mostCategories)) :: earlier
        case (earlier, ((cluster, _), tally)) => (cluster, tally) :: earlier
      }
      JavaUtils.bufferToArray(SparkEnv.get.closureSerializer.newInstance().serialize(clusters))
    }
    val decoder = SparkEnv.get.closureSerializer.newInstance()
    rows.context
      .runJob(sorted, merge)
      .flatMap(bytes => decoder.deserialize[List[(Int, ClusterTally)]](ByteBuffer.wrap(bytes)))
      .toMap
  }

  private final class ByCluster(override val numPartitions: Int) extends Partitioner {
    override def getPartition(key: Any): Int = key.asInstanceOf[(Int, Int)]._1 % numPartitions
  }
}
