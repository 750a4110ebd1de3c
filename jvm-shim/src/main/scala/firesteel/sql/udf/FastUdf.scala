package firesteel.sql.udf

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.codegen.{CodeGenerator, CodegenContext, ExprCode}
import org.apache.spark.sql.catalyst.expressions.codegen.Block._
import org.apache.spark.sql.types.DataType

import firesteel.sql.batch.Search

/**
 * Takes the place of a UDF, and computes it row by row inside whole-stage code generation.
 *
 * @param search computes the same values faster, if the call is moved into batches
 */
private[sql] final case class FastUdf(
    child: Expression,
    replaced: FastUdf.Replaced,
    search: Option[Search]
) extends UnaryExpression {

  override def dataType: DataType = replaced.stock.dataType
  override def nullable: Boolean = replaced.stock.nullable
  override lazy val deterministic: Boolean = replaced.stock.deterministic && child.deterministic
  override def prettyName: String = s"firesteel_${replaced.name}"
  override def toString: String = s"$prettyName($child)"

  @transient private lazy val interpreted =
    ThreadLocal.withInitial[RowFunction](() => replaced.newFunction())

  override def eval(row: InternalRow): Any =
    InternalRow.copyValue(interpreted.get()(child.eval(row).asInstanceOf[AnyRef]))

  override protected def doGenCode(context: CodegenContext, result: ExprCode): ExprCode = {
    val factory = context.addReferenceObj("replaced", replaced)
    val function = context.addMutableState(
      classOf[RowFunction].getName,
      "function",
      variable => s"$variable = $factory.newFunction();"
    )
    val (input, output) = (child.genCode(context), context.freshName("output"))
    val (javaType, boxed) = (CodeGenerator.javaType(dataType), CodeGenerator.boxedType(dataType))
    result.copy(code = code"""
      ${input.code}
      Object $output = $function.apply(${input.isNull} ? null : ${input.value});
      boolean ${result.isNull} = $output == null;
      $javaType ${result.value} = ${CodeGenerator.defaultValue(dataType)};
      if (!${result.isNull}) ${result.value} = ($boxed) $output;""")
  }

  override protected def withNewChildInternal(newChild: Expression): FastUdf =
    copy(child = newChild)
}

private[sql] object FastUdf {

  /** `input` is the part of `udf` whose value the functions of `newFast` take. */
  private[udf] def replacing(
      udf: Expression,
      input: Expression,
      name: String,
      search: Option[Search] = None
  )(
      newFast: () => RowFunction
  ): FastUdf = {
    def bind(expression: Expression): Expression =
      if (expression eq input) BoundReference(0, input.dataType, input.nullable)
      else expression.mapChildren(bind)
    val stock = bind(udf)
    FastUdf(input, Replaced(name, stock.canonicalized)(stock, newFast), search)
  }

  /** Two are equal if the UDFs mean the same, so that Spark still computes equal expressions once. */
  final case class Replaced(name: String, meaning: Expression)(
      val stock: Expression,
      newFast: () => RowFunction
  ) {

    /** The function gives each row that the fast one declines to the UDF, and so declines none. */
    def newFunction(): RowFunction = {
      // Neither is needed while batches give every result.
      lazy val fast = newFast()
      lazy val slow = SafeProjection.create(Seq(stock))
      input => {
        val output = if (input == null) null else fast(input)
        if (output != null) output else slow(InternalRow(input)).get(0, stock.dataType)
      }
    }
  }
}
