package firesteel.sql.nearest

import org.apache.spark.SparkContext
import org.apache.spark.ml.linalg.Vector
import org.apache.spark.sql.Column
import org.apache.spark.sql.functions.udf

/**
 * Is the UDF of a product quantizer. It gives the same codes as `native/quantizer/src/encoder.rs`,
 * for the rows that no batch has encoded, and names bad rows.
 *
 * @param cells are the centres that are subtracted from the rows, or else the origin alone
 * @param codebooks each hold their centres back to back
 */
private[firesteel] final case class Quantize(
    cells: Shared[Centers],
    codebooks: Shared[Array[Array[Double]]]
) extends (Any => Quantized) {

  def of(features: Column): Column = udf[Quantized, Any](this).withName("quantize")(features)

  override def apply(features: Any): Quantized =
    if (features == null) null
    else {
      val (cell, residual) = Quantize.residual(cells.value, Centers.asVector(features).get)
      val slices = residual.grouped(residual.length / codebooks.value.length)
      Quantized(cell, codebooks.value.map(nearest(_, slices.next())))
    }

  private def nearest(centers: Array[Double], slice: Array[Double]): Byte = {
    var least = Double.PositiveInfinity
    var best, code = 0
    while (code < Quantize.Codes) {
      var sum = 0.0
      var at = 0
      while (at < slice.length) {
        val difference = slice(at) - centers(code * slice.length + at)
        sum += difference * difference
        at += 1
      }
      if (sum < least) {
        least = sum
        best = code
      }
      code += 1
    }
    best.toByte
  }
}

private[firesteel] object Quantize {

  /** A codebook has this many centres, so that a byte can name one. */
  final val Codes = 256

  def apply(context: SparkContext, cells: Centers, codebooks: Array[Array[Double]]): Quantize =
    Quantize(Shared(cells, context), Shared(codebooks, context))

  /** Returns the nearest of `cells`, and the row less that centre. */
  def residual(cells: Centers, row: Vector): (Int, Array[Double]) = {
    val distances = new Distances(cells)
    require(
      distances.set(row),
      s"The product quantizer takes rows of length ${cells.columns}, but got one of ${row.size}"
    )
    for (problem <- distances.problem) throw new IllegalArgumentException(problem)
    // Where every distance overflows, they all tie.
    val (cell, values) = (distances.nearest().max(0), row.toArray.clone)
    for (at <- values.indices) values(at) -= cells.values(cell)(at)
    (cell, values)
  }
}

/** Spark takes the names of the UDF's struct from this. */
private[firesteel] final case class Quantized(cell: Int, code: Array[Byte])
