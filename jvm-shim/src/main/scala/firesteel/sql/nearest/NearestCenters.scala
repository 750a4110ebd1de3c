package firesteel.sql.nearest

import org.apache.spark.SparkContext
import org.apache.spark.sql.Column
import org.apache.spark.sql.functions.udf

/** The UDF `nearest_centers` calls this where no rule has replaced it, and for every bad row. */
private[firesteel] final case class NearestCenters(centers: Shared[Centers], n: Int)
    extends (Any => Array[NearestCenter]) {

  def of(features: Column): Column =
    udf[Array[NearestCenter], Any](this).withName("nearest_centers")(features)

  override def apply(features: Any): Array[NearestCenter] =
    if (features == null) null
    else {
      val row = Centers.asVector(features).getOrElse {
        throw NearestCenters.wrongType(features.getClass.getName)
      }
      val (distances, columns) = (new Distances(centers.value), centers.value.columns)
      require(
        distances.set(row),
        s"nearest_centers got a row of length ${row.size}, but the centers have $columns"
      )
      for (problem <- distances.problem) throw new IllegalArgumentException(problem)
      distances.nearest(n)
    }
}

private[firesteel] object NearestCenters {
  def apply(context: SparkContext, centers: Centers, wanted: Int): NearestCenters = {
    require(wanted >= 1, s"nearest_centers needs an n of at least 1, but got $wanted")
    for ((center, index) <- centers.values.zipWithIndex) {
      require(center.forall(java.lang.Double.isFinite(_)), s"Center $index holds NaN or Infinity")
      require(
        !centers.isCosine || center.exists(_ != 0),
        s"Cosine distance is not defined for zero-length vectors. Center $index is one"
      )
    }
    NearestCenters(Shared(centers, context), wanted.min(centers.count))
  }

  def wrongType(actual: String): IllegalArgumentException = new IllegalArgumentException(
    "nearest_centers takes a column of org.apache.spark.ml's vectors or of arrays of numbers, " +
      s"but got $actual. VectorAssembler makes a vector of several columns."
  )
}
