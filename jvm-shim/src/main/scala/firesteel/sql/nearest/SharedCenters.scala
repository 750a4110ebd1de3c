package firesteel.sql.nearest

import java.io.ObjectOutputStream
import java.util.{Arrays, UUID}

import scala.collection.mutable

import org.apache.spark.SparkContext
import org.apache.spark.broadcast.Broadcast
import org.apache.spark.mllib.clustering.KMeansModel
import org.apache.spark.mllib.linalg.Vectors

/**
 * Centres that travel as a broadcast, so that an executor holds one copy for all its tasks and
 * queries. They are sent when a task first needs them, so a query that is only explained sends nothing.
 */
private[firesteel] final class SharedCenters private (
    @transient private val local: Centers,
    @transient private val context: SparkContext
) extends Serializable {
  val id: UUID = UUID.randomUUID
  private val isCosine = local.isCosine

  // Kryo may refuse unregistered classes, and Spark registers both lists and arrays of doubles.
  private var broadcast: Broadcast[List[Array[Double]]] = _

  @transient lazy val value: Centers =
    if (local != null) local else new Centers(broadcast.value.toArray, isCosine)

  /** MLlib's model of the same arrays judges bad rows, so that they get its result or error. */
  @transient lazy val stock: KMeansModel =
    new KMeansModel(value.values.map(Vectors.dense(_)), value.distanceMeasure, 0, 0)

  private def writeObject(stream: ObjectOutputStream): Unit = {
    synchronized {
      if (broadcast == null) broadcast = context.broadcast(local.values.toList)
    }
    stream.defaultWriteObject()
  }
}

private[firesteel] object SharedCenters {

  /** Each has the hash that its centres first had, in case a program has changed them since. */
  private val live = mutable.WeakHashMap.empty[SharedCenters, Int]

  /** Equal centres get the same instance, which also lets Spark see that two plans are equal. */
  def apply(centers: Centers, context: SparkContext): SharedCenters = {
    val values = centers.values.asInstanceOf[Array[AnyRef]]
    val hash = Arrays.deepHashCode(values)
    def isSame(other: SharedCenters) = other.context == context &&
      other.isCosine == centers.isCosine &&
      Arrays.deepEquals(other.local.values.asInstanceOf[Array[AnyRef]], values)
    synchronized {
      val known = live.collectFirst { case (other, `hash`) if isSame(other) => other }
      val shared = known.getOrElse(new SharedCenters(centers, context))
      live(shared) = hash
      shared
    }
  }
}
