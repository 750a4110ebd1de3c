package firesteel.ml.feature.quantizer

import firesteel.sql.nearest.Centers
import firesteel.sql.nearest.Quantize.Codes

/** Says what to train. Its checks hold for MLlib's training too, so they never fall back. */
private[feature] final case class QuantizerSpec(
    subspaces: Int,
    maxRowsPerCenter: Int,
    seed: Long,
    coarse: Option[Centers]
) {
  def sampleRows: Int = Codes * maxRowsPerCenter

  /** Checks the rows' length, and returns the centres that are subtracted from them. */
  def cellsFor(columns: Int): Centers = {
    require(columns > 0, "The input has no rows, or its rows have no columns")
    require(
      columns % subspaces == 0,
      s"numSubspaces must divide the rows' length of $columns, but is $subspaces. Choose from " +
        (1 to columns).filter(columns % _ == 0).mkString(", ")
    )
    val cells = coarse.getOrElse(Centers.origin(columns))
    require(
      cells.columns == columns,
      s"The coarseModel's centers have length ${cells.columns}, but the rows have length $columns"
    )
    cells
  }

  def requireDistinct(distinct: Int, rows: Long): Unit = require(
    distinct >= Codes,
    s"ProductQuantizer needs at least $Codes rows that are distinct as floats, but " +
      (if (rows <= sampleRows) s"the input has $distinct"
       else s"its sample has $distinct. Drop duplicates, or raise maxRowsPerCenter")
  )
}
