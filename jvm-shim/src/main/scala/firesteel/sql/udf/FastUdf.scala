package firesteel.sql.udf

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.codegen.{CodeGenerator, CodegenContext, ExprCode}
import org.apache.spark.sql.catalyst.expressions.codegen.Block._
import org.apache.spark.sql.catalyst.util.ArrayData
import org.apache.spark.sql.types.DataType

import firesteel.runtime.load.NumberArrays
import firesteel.sql.batch.Search
import firesteel.sql.nearest.Shared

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
  private[udf] def replacing(udf: Expression, input: Expression, name: String)(
      newFast: () => RowFunction
  ): FastUdf = of(bind(udf, input), input, name, newFast)

  /**
   * Does what `replacing` does, where the UDF and `newFast` hold a model that can be large. Both then
   * travel as one broadcast, and not with every task. Calls that have a `common` model share that.
   */
  private[udf] def sharing(
      udf: Expression,
      input: Expression,
      name: String,
      common: Option[AnyRef] = None
  )(
      newFast: () => RowFunction
  ): FastUdf = {
    val stock = bind(udf, input)
    val functions = stock.collect { case call: ScalaUDF => call.function }.toVector
    val shared = Shared(Functions(functions, newFast), SparkSession.active.sparkContext, common)
    val light = stock.transformDown { case call: ScalaUDF =>
      TreeArguments.withFunction(call, SharedFunction(shared, functions.indexOf(call.function)))
    }
    of(light, input, name, () => shared.value.newFast())
  }

  private def of(stock: Expression, input: Expression, name: String, newFast: () => RowFunction) =
    FastUdf(input, Replaced(name, stock.canonicalized)(stock, newFast), search = None)

  private def bind(expression: Expression, input: Expression): Expression =
    if (expression eq input) BoundReference(0, input.dataType, input.nullable)
    else expression.mapChildren(bind(_, input))

  private final case class Functions(stock: Vector[AnyRef], newFast: () => RowFunction)

  private final case class SharedFunction(shared: Shared[Functions], index: Int)
      extends (Any => Any) {
    override def apply(input: Any): Any = shared.value.stock(index).asInstanceOf[Any => Any](input)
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
      // A `SafeProjection` without generated code fails on the null fields of a dense vector.
      lazy val slow = MutableProjection.create(Seq(stock))
      input => {
        refuseNullElement(input)
        val output = if (input == null) null else fast(input)
        if (output != null) output else slow(InternalRow(input)).get(0, stock.dataType)
      }
    }

    /** Stock's functions expect no null in an array, so their errors would not name it. */
    private def refuseNullElement(input: AnyRef): Unit = input match {
      case array: ArrayData =>
        val index = NumberArrays.firstNull(array)
        if (index >= 0) throw new IllegalArgumentException(NumberArrays.nullProblem(index))
      case _ =>
    }
  }
}
