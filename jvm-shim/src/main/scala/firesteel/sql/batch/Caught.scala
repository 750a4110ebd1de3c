package firesteel.sql.batch

import java.nio.ByteBuffer

import scala.util.Try
import scala.util.control.NonFatal

import org.apache.commons.lang3.SerializationUtils
import org.apache.commons.lang3.exception.ExceptionUtils
import org.apache.spark.SparkEnv
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.codegen._
import org.apache.spark.sql.catalyst.expressions.codegen.Block._
import org.apache.spark.sql.types.{BinaryType, DataType, StructType}

/**
 * Gives a struct of the value of `child`, or of the error that computing it threw.
 *
 * Generated code computes a column where it is first used, and so never for a row that a join drops
 * before that. A batch needs the column sooner, so its error waits for a [[Rethrown]] at that use.
 * This works for a plain attribute too, since Spark inlines the code that computes it.
 */
private[sql] final case class Caught(child: Expression) extends UnaryExpression {
  override def nullable: Boolean = false
  override def dataType: DataType =
    new StructType().add("value", child.dataType).add("error", BinaryType)

  /** Many rows tend to fail in the same way, and serialising an error is slow. */
  @transient private var lastError: (String, Array[Byte]) = _

  def failure(error: Throwable): InternalRow = {
    if (!NonFatal(error)) throw error
    val text = s"$error ${ExceptionUtils.getRootCauseMessage(error)}"
    val known = Option(lastError).filter(_._1 == text).getOrElse {
      text -> Try(SerializationUtils.serialize(error)).getOrElse(throw error)
    }
    lastError = known
    InternalRow(null, known._2)
  }

  override def eval(row: InternalRow): Any =
    try InternalRow(child.eval(row), null)
    catch { case NonFatal(error) => failure(error) }

  override protected def doGenCode(context: CodegenContext, result: ExprCode): ExprCode = {
    val struct = classOf[GenericInternalRow].getName
    val success =
      context.addMutableState(struct, "success", name => s"$name = new $struct(${Caught.Fields});")
    val (self, error) = (context.addReferenceObj("caught", this), context.freshName("error"))
    val input = child.genCode(context)
    val body = code"""
      InternalRow ${result.value} = $success;
      try {
        ${input.code}
        if (${input.isNull}) $success.setNullAt(0); else $success.update(0, ${input.value});
      } catch (Throwable $error) {
        ${result.value} = $self.failure($error);
      }"""
    result.copy(code = body, isNull = FalseLiteral)
  }

  override protected def withNewChildInternal(newChild: Expression): Caught = copy(newChild)
}

private[sql] object Caught {
  val Fields: Int = 2

  def valueTypeOf(caught: DataType): Option[DataType] =
    PartialFunction.condOpt(caught) { case struct: StructType => struct.head.dataType }
}

/** Gives the value of a [[Caught]], or throws its error. */
private[sql] final case class Rethrown(child: Expression, override val nullable: Boolean)
    extends UnaryExpression {
  override def dataType: DataType = Caught.valueTypeOf(child.dataType).get

  def check(caught: InternalRow): Unit = if (!caught.isNullAt(1)) {
    val serializer = SparkEnv.get.closureSerializer.newInstance()
    val loader = Thread.currentThread.getContextClassLoader
    throw serializer.deserialize[Throwable](ByteBuffer.wrap(caught.getBinary(1)), loader)
  }

  override protected def nullSafeEval(input: Any): Any = {
    val caught = input.asInstanceOf[InternalRow]
    check(caught)
    caught.get(0, dataType)
  }

  override protected def doGenCode(context: CodegenContext, result: ExprCode): ExprCode = {
    val (self, caught) = (context.addReferenceObj("rethrown", this), child.genCode(context))
    val value = CodeGenerator.getValue(caught.value.toString, dataType, "0")
    result.copy(code = code"""
      ${caught.code}
      $self.check(${caught.value});
      boolean ${result.isNull} = ${caught.value}.isNullAt(0);
      ${CodeGenerator.javaType(dataType)} ${result.value} = ${CodeGenerator.defaultValue(dataType)};
      if (!${result.isNull}) ${result.value} = $value;""")
  }

  override protected def withNewChildInternal(newChild: Expression): Rethrown = copy(newChild)
}
