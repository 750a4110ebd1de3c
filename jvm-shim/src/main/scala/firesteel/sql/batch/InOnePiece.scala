package firesteel.sql.batch

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.codegen.{CodegenContext, ExprCode}
import org.apache.spark.sql.types.{ArrayType, DataType, DoubleType, FloatType}

import firesteel.runtime.load.ArrayOutput

/**
 * Gives the array of `child` in the form that Spark copies into a row in one piece. It would copy
 * the array of a column batch element by element.
 */
private[sql] final case class InOnePiece(child: Expression) extends UnaryExpression {
  override def dataType: DataType = child.dataType

  def newOutput(): ArrayOutput = new ArrayOutput(dataType.asInstanceOf[ArrayType].elementType)

  // Without generated code, Spark has made rows of the batch already.
  override protected def nullSafeEval(array: Any): Any = array

  override protected def doGenCode(context: CodegenContext, result: ExprCode): ExprCode = {
    val self = context.addReferenceObj("inOnePiece", this)
    val outputClass = classOf[ArrayOutput].getName
    val output = context.addMutableState(outputClass, "output", it => s"$it = $self.newOutput();")
    defineCodeGen(context, result, array => s"$output.of($array)")
  }

  override protected def withNewChildInternal(newChild: Expression): InOnePiece = copy(newChild)
}

private[sql] object InOnePiece {

  /** Wraps an array of floats or doubles, and leaves any other value alone. */
  def of(value: Expression): Expression = value.dataType match {
    case ArrayType(FloatType | DoubleType, _) => InOnePiece(value)
    case _ => value
  }

  /** Wraps a column of floats or doubles, which keeps its identity, and leaves any other alone. */
  def wrap(column: Attribute): NamedExpression = of(column) match {
    case wrapped: InOnePiece =>
      Alias(wrapped, column.name)(column.exprId, column.qualifier, Some(column.metadata))
    case _ => column
  }
}
