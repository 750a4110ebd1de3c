package firesteel.sql.udf

import java.util.{Collections, WeakHashMap}

import org.apache.commons.lang3.reflect.MethodUtils
import org.apache.spark.ml.clustering.GaussianMixtureModel
import org.apache.spark.ml.linalg.Matrix
import org.apache.spark.ml.stat.distribution.MultivariateGaussian

import firesteel.sql.nearest.Centers.dot

/**
 * Holds the matrices that map a row to standard normal coordinates, one for each component of a
 * mixture. Their rows are interleaved, so that one long loop for each column serves all the
 * components.
 */
private[udf] final class Whitening(
    val weights: Array[Double],
    val logPeaks: Array[Double],
    val offsets: Array[Double],
    val columns: Array[Array[Double]]
) extends Serializable {
  val size: Int = columns.length

  /** Each column is zero before its start, so a loop can begin there. */
  val starts: Array[Int] = columns.map(_.indexWhere(_ != 0).max(0))
}

private[udf] object Whitening {

  /** Below this condition number, stock drops no eigenvalue and rounding loses few digits. */
  private val LargestCondition = 1e9

  private final case class Component(rows: Array[Array[Double]], logPeak: Double)

  /** Decompositions are kept, because every query and every batch of a stream needs them again. */
  private val known = Collections.synchronizedMap(new WeakHashMap[GaussianMixtureModel, Whitening])

  def of(model: GaussianMixtureModel): Whitening = known.computeIfAbsent(model, decompose(_))

  private def decompose(model: GaussianMixtureModel): Whitening = {
    val (gaussians, k) = (model.gaussians, model.gaussians.length)
    val size = gaussians.head.mean.size
    val components = gaussians.map(it => triangular(it).getOrElse(ofStock(it)))
    def rowAt(at: Int) = components(at % k).rows(at / k)
    val offsets =
      Array.tabulate(k * size)(at => dot(rowAt(at), gaussians(at % k).mean.toArray, size))
    val columns = Array.tabulate(size, k * size)((column, at) => rowAt(at)(column))
    new Whitening(model.weights, components.map(_.logPeak), offsets, columns)
  }

  /** Inverts Cholesky's factor, which spares the seconds that stock takes to load Breeze. */
  private def triangular(gaussian: MultivariateGaussian): Option[Component] = {
    val (covariance, size) = (gaussian.cov, gaussian.mean.size)
    val lower, inverse, inverseColumns = Array.ofDim[Double](size, size)
    var isSymmetric = true
    for (row <- 0 until size) {
      for (column <- 0 to row) {
        isSymmetric &= covariance(row, column) == covariance(column, row)
        val rest = covariance(row, column) - dot(lower(row), lower(column), column)
        lower(row)(column) = if (column == row) math.sqrt(rest) else rest / lower(column)(column)
      }
      for (column <- 0 to row) {
        val rest = if (column == row) 1 else -dot(lower(row), inverseColumns(column), row)
        inverse(row)(column) = rest / lower(row)(row)
        inverseColumns(column)(row) = inverse(row)(column)
      }
    }
    // The two traces bound the largest eigenvalue and one over the smallest. A bad pivot gives NaN.
    val condition = Seq(lower, inverse).map(_.map(row => dot(row, row, size)).sum).product
    val logRoot = (0 until size).map(at => math.log(lower(at)(at))).sum
    Some(Component(inverse, -0.5 * size * math.log(2 * math.Pi) - logRoot))
      .filter(_ => isSymmetric && condition < LargestCondition)
  }

  /** Only stock knows which eigenvalues it leaves out. */
  private def ofStock(gaussian: MultivariateGaussian): Component = {
    def member[T](name: String) = MethodUtils.invokeMethod(gaussian, true, name).asInstanceOf[T]
    val matrix = member[Matrix]("rootSigmaInvMat")
    val rows = Array.tabulate(matrix.numRows, matrix.numCols)(matrix(_, _))
    Component(rows, member[java.lang.Double]("u").doubleValue)
  }
}
