package firesteel.sql.udf

import java.lang.invoke.SerializedLambda

import org.apache.spark.sql.catalyst.expressions.{Expression, ScalaUDF}

/** Matches a UDF of one argument whose function was written in `method` of the class `owner`. */
private[udf] final class StockLambda(owner: String, method: String) {

  /** Returns the UDF and the values that its function has captured. */
  def unapply(expression: Expression): Option[(ScalaUDF, List[AnyRef])] = expression match {
    case udf: ScalaUDF
        if udf.children.length == 1 &&
          udf.function.getClass.getName.startsWith(owner + "$$Lambda") =>
      val describe = udf.function.getClass.getDeclaredMethod("writeReplace")
      describe.setAccessible(true)
      Some(describe.invoke(udf.function).asInstanceOf[SerializedLambda])
        .filter(_.getImplMethodName.split('$').contains(method))
        .map(lambda => udf -> List.tabulate(lambda.getCapturedArgCount)(lambda.getCapturedArg))
    case _ => None
  }
}
