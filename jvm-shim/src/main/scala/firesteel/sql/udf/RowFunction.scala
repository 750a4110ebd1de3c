package firesteel.sql.udf

/** Computes what one of stock's UDFs would. It has scratch space, so it serves one thread. */
private[sql] trait RowFunction {

  /**
   * Takes and returns values in Spark's internal form. The result is valid until the next call, and is
   * null for a row that stock's UDF must judge.
   */
  def apply(input: AnyRef): AnyRef
}
