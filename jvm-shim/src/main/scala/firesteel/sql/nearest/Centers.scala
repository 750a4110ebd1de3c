package firesteel.sql.nearest

import org.apache.spark.ml.clustering.{FiresteelBridge, KMeansModel}
import org.apache.spark.ml.linalg.{Vector, Vectors}
import org.apache.spark.mllib.clustering.{KMeansModel => RddKMeansModel}
import org.apache.spark.mllib.linalg.{Vectors => RddVectors}

/** Holds a model's centres as dense arrays, with their Euclidean norms and the model's distance. */
private[firesteel] final class Centers(
    val values: Array[Array[Double]],
    val norms: Array[Double],
    val isCosine: Boolean
) extends Serializable {
  def this(values: Array[Array[Double]], isCosine: Boolean) =
    this(values, values.map(it => math.sqrt(Centers.dot(it, it, it.length))), isCosine)

  val count: Int = values.length
  val columns: Int = values.head.length

  def distanceMeasure: String = if (isCosine) "cosine" else "euclidean"

  /** MLlib's model of the same arrays judges bad rows, so that they get its result or error. */
  @transient lazy val stock: RddKMeansModel =
    new RddKMeansModel(values.map(RddVectors.dense(_)), distanceMeasure, 0, 0)

  /** Turns a cost of [[Distances]] into a distance. Rounding can leave a cost just below zero. */
  def distanceOf(cost: Double): Double = if (isCosine) cost.max(0) else math.sqrt(cost.max(0))
}

private[firesteel] object Centers {

  /**
   * MLlib loads a cosine model with the Euclidean distance, and only its param remembers. Its centres
   * have unit length, so both distances put them in the same order.
   */
  def of(model: KMeansModel): Centers = {
    val used = FiresteelBridge.rddModel(model).distanceMeasure
    of(model.clusterCenters, if (used == "cosine") used else model.getDistanceMeasure)
  }

  def of(model: RddKMeansModel): Centers =
    of(model.clusterCenters.map(_.asML), model.distanceMeasure)

  def of(centers: Array[Vector], distanceMeasure: String): Centers =
    new Centers(centers.map(_.toArray), distanceMeasure == "cosine")

  /** Has one centre of zeros, from which every row is its own residual. */
  def origin(columns: Int): Centers = new Centers(Array(new Array[Double](columns)), false)

  /** Describes the centres if only MLlib can predict with them. */
  def obstacleIn(model: RddKMeansModel): Option[String] = {
    val centers = model.clusterCenters
    val cells = model.k.toLong * centers.head.size
    val norms = centers.map(center => Vectors.norm(center.asML, 2))
    // Making very sparse centres dense could fill the heap.
    if (cells > 8 * centers.map(_.numActives.toLong).sum + (1 << 22)) Some("centres this sparse")
    else if (!norms.forall(java.lang.Double.isFinite(_))) Some("a centre of no finite length")
    else if (model.distanceMeasure == "cosine" && norms.contains(0.0)) Some("a centre of zeros")
    else None
  }

  /** Converts a vector or an array of numbers, as a `Row` holds it. A null element becomes NaN. */
  def asVector(value: Any): Option[Vector] = value match {
    case vector: Vector => Some(vector)
    case array: scala.collection.Seq[_] if array.forall(x => x == null || x.isInstanceOf[Number]) =>
      val numbers = array.iterator.map {
        case number: Number => number.doubleValue
        case _ => Double.NaN
      }
      Some(Vectors.dense(numbers.toArray))
    case _ => None
  }

  /** Sums the products of the first `count` values in their order, as MLlib does. */
  def dot(a: Array[Double], b: Array[Double], count: Int): Double = {
    var sum = 0.0
    var at = 0
    while (at < count) {
      sum += a(at) * b(at)
      at += 1
    }
    sum
  }
}
