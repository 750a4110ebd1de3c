package firesteel.ml.clustering.profile

import java.util.Arrays

import org.apache.spark.sql.{Column, DataFrame, Row, SparkSession}
import org.apache.spark.sql.functions.{col, expr, isnan, lit, posexplode_outer, typedLit, when}
import org.apache.spark.sql.types._

/** Turns a profile into data frames. */
private[clustering] object ProfileFrames {

  /** Lets Spark expand arrays into a row for each cluster and measure, to spare the driver's heap. */
  def measures(spark: SparkSession, profile: Profile): DataFrame = {
    val clusters = profile.filled.map { cluster =>
      def each(value: Measure => Double) = profile.measures.map(value).toArray
      Row(
        cluster,
        profile.sizes(cluster),
        profile.share(cluster),
        profile.spreads(cluster),
        each(_.means(cluster)),
        each(_.stddevs(cluster)),
        each(_.difference(cluster)),
        profile.distinctive(cluster)
      )
    }
    val clusterSchema = "cluster int, size long, share double, spread double, " +
      "means array<double>, stddevs array<double>, differences array<double>, chosen array<int>"
    val measures = profile.measures.map(it => (it.column, it.category, it.overallMean)).toArray
    val measure = typedLit(measures).apply(col("pos"))
    def orNull(name: String, value: Column) =
      when(!isnan(value), value).as(name)
    frame(spark, clusters, StructType.fromDDL(clusterSchema))
      .select(col("*"), posexplode_outer(col("means")))
      .select(
        col("cluster"),
        col("size"),
        col("share"),
        orNull("spread", col("spread")),
        measure("_1").as("column"),
        measure("_2").as("category"),
        orNull("mean", col("col")),
        orNull("overallMean", measure("_3")),
        orNull("stddev", expr("stddevs[pos]")),
        orNull("difference", expr("differences[pos]")),
        (expr("array_contains(chosen, pos)") <=> lit(true)).as("distinctive")
      )
  }

  def typicalRows(spark: SparkSession, profile: Profile): DataFrame = {
    val taken = profile.predictionCol +: profile.ownFields.map(_.name)
    val names = Iterator.iterate("distance")(_ + "_")
    val distance = names.filterNot(name => taken.exists(_.equalsIgnoreCase(name))).next()
    val added = Seq(profile.predictionCol -> IntegerType, distance -> DoubleType).map {
      case (name, dataType) => StructField(name, dataType, nullable = false)
    }
    val rows =
      for (cluster <- profile.filled; row <- profile.typical(cluster))
        yield Row.fromSeq(Seq[Any](cluster, row.distance) ++ row.cells)
    frame(spark, rows, StructType(added ++ profile.ownFields))
  }

  private def frame(spark: SparkSession, rows: Seq[Row], schema: StructType): DataFrame =
    spark.createDataFrame(Arrays.asList(rows: _*), schema)
}
