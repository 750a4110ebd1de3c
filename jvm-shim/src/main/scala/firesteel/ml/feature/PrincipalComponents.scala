package firesteel.ml.feature

import dev.ludovic.netlib.lapack.LAPACK
import org.apache.spark.ml.linalg.{DenseMatrix, DenseVector}
import org.netlib.util.intW

import firesteel.runtime.failure.Unsupported

/**
 * The components' signs are an accident of the decomposition, so this makes the very call of LAPACK
 * that MLlib makes through Breeze. It leaves Breeze out, which takes a second to initialise.
 */
private[feature] object PrincipalComponents {

  /** With more columns, LAPACK's workspace would not fit into an array. */
  val MaxColumns: Int = 17514

  /** The heap holds the covariance, two matrices of singular vectors, and a workspace worth seven. */
  val HeapCopies: Int = 10

  /** Returns the first `k` components, and their shares of the variance. It overwrites `covariance`. */
  def of(covariance: Array[Double], columns: Int, k: Int): (DenseMatrix, DenseVector) = {
    val n = columns
    val (left, right) = (new Array[Double](n * n), new Array[Double](n * n))
    val (variances, status) = (new Array[Double](n), new intW(0))
    // LAPACK chooses its method by the size of the workspace.
    val (work, integers) = (new Array[Double](7 * n * n + 4 * n), new Array[Int](8 * n))
    LAPACK.getInstance
      .dgesdd(
        "A",
        n,
        n,
        covariance,
        n,
        variances,
        left,
        n,
        right,
        n,
        work,
        work.length,
        integers,
        status
      )
    if (status.`val` != 0) throw new Unsupported("a covariance that LAPACK cannot decompose")
    val total = variances.sum
    (new DenseMatrix(n, k, left.take(n * k)), new DenseVector(variances.take(k).map(_ / total)))
  }
}
