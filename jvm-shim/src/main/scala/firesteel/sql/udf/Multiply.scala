package firesteel.sql.udf

import org.apache.spark.ml.linalg.{DenseMatrix, DenseVector, FiresteelBlas}
import org.apache.spark.sql.catalyst.InternalRow

import firesteel.runtime.load.VectorBuffer

/** Multiplies a row by the components, which are the rows of `matrix`, as `PCAModel` does. */
private[udf] final class Multiply(matrix: DenseMatrix) extends RowFunction {
  private val (row, product) = (new VectorBuffer, new VectorBuffer)
  product.startDense(matrix.numRows)
  private val input = new DenseVector(new Array[Double](matrix.numCols))
  private val output = new DenseVector(product.values)

  override def apply(vector: AnyRef): AnyRef =
    if (!row.read(vector.asInstanceOf[InternalRow]) || row.size != matrix.numCols) null
    else {
      if (row.isSparse) multiplySparse()
      else {
        // Calling stock's own routine gives stock's last bits, whichever BLAS is installed.
        System.arraycopy(row.values, 0, input.values, 0, row.size)
        FiresteelBlas.multiply(matrix, input, output)
      }
      product.toStruct
    }

  private def multiplySparse(): Unit = {
    val (rowStep, columnStep) =
      if (matrix.isTransposed) (matrix.numCols, 1) else (1, matrix.numRows)
    var component = 0
    while (component < matrix.numRows) {
      var sum = 0.0
      var entry = 0
      while (entry < row.count) {
        sum += row.values(entry) * matrix.values(
          component * rowStep + row.indices(entry) * columnStep
        )
        entry += 1
      }
      product.values(component) = sum
      component += 1
    }
  }
}
