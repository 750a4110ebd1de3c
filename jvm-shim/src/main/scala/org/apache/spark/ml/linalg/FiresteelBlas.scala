package org.apache.spark.ml.linalg

import java.util.Arrays

/** Reaches Spark's package-private BLAS. It is not part of Firesteel's API. */
object FiresteelBlas {

  /** Writes to `product` what `matrix.multiply(vector)` would return. */
  def multiply(matrix: DenseMatrix, vector: DenseVector, product: DenseVector): Unit = {
    // Some implementations would carry a NaN over from the last product.
    Arrays.fill(product.values, 0.0)
    BLAS.gemv(1.0, matrix, vector, 0.0, product)
  }
}
