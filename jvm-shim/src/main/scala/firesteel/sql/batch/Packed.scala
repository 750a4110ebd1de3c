package firesteel.sql.batch

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.codegen.{CodegenContext, ExprCode}
import org.apache.spark.sql.types.{BinaryType, DataType, StructType}

/** Gives the bytes of a [[Caught]], which count as one field against Spark's limit on generated code. */
private[sql] final case class Packed(child: Expression) extends UnaryExpression {
  override def dataType: DataType = BinaryType

  @transient private lazy val toUnsafe = ThreadLocal.withInitial[UnsafeProjection] { () =>
    UnsafeProjection.create(child.dataType.asInstanceOf[StructType])
  }

  override def nullSafeEval(struct: Any): Any =
    toUnsafe.get()(struct.asInstanceOf[InternalRow]).copy().getBytes

  override protected def doGenCode(context: CodegenContext, result: ExprCode): ExprCode = {
    val self = context.addReferenceObj("packed", this)
    defineCodeGen(context, result, struct => s"(byte[]) $self.nullSafeEval($struct)")
  }

  override protected def withNewChildInternal(newChild: Expression): Packed = copy(newChild)
}

/** Turns the bytes of a [[Packed]] back into its struct, which has the type `dataType`. */
private[sql] final case class Unpacked(child: Expression, dataType: DataType)
    extends UnaryExpression {

  override def nullSafeEval(input: Any): Any = {
    val (struct, bytes) = (new UnsafeRow(Caught.Fields), input.asInstanceOf[Array[Byte]])
    struct.pointTo(bytes, bytes.length)
    struct
  }

  override protected def doGenCode(context: CodegenContext, result: ExprCode): ExprCode = {
    val self = context.addReferenceObj("unpacked", this)
    defineCodeGen(context, result, bytes => s"(InternalRow) $self.nullSafeEval($bytes)")
  }

  override protected def withNewChildInternal(newChild: Expression): Unpacked = copy(newChild)
}
