package firesteel.runtime.load

import org.apache.spark.sql.catalyst.expressions._

/** Knows the order in which Spark tests a filter's conditions, which decides the ones that can fail. */
private[firesteel] object FilterOrder extends PredicateHelper {

  /** Generated code tests a column for null just before its first use, and other values last. */
  def of(condition: Expression, isGenerated: Boolean): Seq[Expression] = {
    val (nullChecks, others) = splitConjunctivePredicates(condition).partition {
      case IsNotNull(value) => isGenerated && isNullIntolerant(value)
      case _ => false
    }
    val checked = AttributeSet(nullChecks.flatMap(_.references))
    val guarded = others.flatMap(it => it.references.intersect(checked).toSeq.map(IsNotNull) :+ it)
    ExpressionSet(guarded ++ nullChecks).toSeq
  }
}
