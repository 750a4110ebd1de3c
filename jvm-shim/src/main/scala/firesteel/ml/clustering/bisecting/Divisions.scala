package firesteel.ml.clustering.bisecting

import scala.collection.mutable

import org.apache.spark.HashPartitioner
import org.apache.spark.mllib.clustering.BisectingKMeans
import org.apache.spark.util.collection.AppendOnlyMap

/**
 * Describes a node of the tree.
 *
 * @param position its place in the order of creation, by which the library knows it
 * @param index MLlib's number for it: the root is 1, and the children of i are 2i and 2i + 1
 */
private[bisecting] final case class Node(position: Int, index: Long, size: Long, cost: Double)

/**
 * Chooses the nodes that each level divides, in the order in which MLlib draws the random offsets
 * of their children. That order is an accident of Spark's shuffle and of Scala's maps, so this uses
 * the running versions of both.
 *
 * @param reducers the number of partitions of the aggregation that MLlib would run
 */
private[bisecting] final class Divisions(params: BisectingKMeans, rows: Long, reducers: Int) {

  /** A deeper node's index would overflow a `Long`. */
  private val MostLevels = 62
  private val Epsilon = math.ulp(1.0)

  private val share = params.getMinDivisibleClusterSize
  private val leastSize = math.ceil(if (share >= 1) share else share * rows).toLong
  private var splitsLeft = params.getK - 1
  private var level = 0

  def areUsedUp: Boolean = splitsLeft == 0

  /** Takes the nodes that the last level added, and returns those to split next, if any. */
  def next(newest: Seq[Node]): Seq[Node] = {
    level += 1
    val divisible = asCollected(newest).filter { case (_, node) =>
      level <= MostLevels && node.size >= leastSize && node.cost > Epsilon * node.size
    }
    val chosen =
      if (divisible.size <= splitsLeft) divisible
      else divisible.toSeq.sortBy(-_._2.size).take(splitsLeft).toMap
    splitsLeft -= chosen.size
    val inOrder = mutable.ArrayBuffer.empty[Node]
    chosen.foreach(inOrder += _._2)
    inOrder.toList
  }

  private def asCollected(nodes: Seq[Node]): Map[Long, Node] = {
    val partitioner = new HashPartitioner(reducers)
    val partitions = nodes.groupBy(node => partitioner.getPartition(node.index)).toList.sortBy(_._1)
    partitions.flatMap { case (_, own) =>
      val table = new AppendOnlyMap[Long, Node]
      own.foreach(node => table(node.index) = node)
      table.iterator
    }.toMap
  }
}
