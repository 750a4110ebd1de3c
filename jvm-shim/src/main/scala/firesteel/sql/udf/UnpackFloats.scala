package firesteel.sql.udf

import java.lang.Float.intBitsToFloat
import java.nio.{ByteBuffer, ByteOrder}

import org.apache.spark.sql.Column
import org.apache.spark.sql.functions.udf
import org.apache.spark.sql.types.FloatType
import org.apache.spark.unsafe.Platform

import firesteel.runtime.load.ArrayOutput

/** Is the function of the UDF `unpack_floats`. It runs where nothing replaces it, and names bad rows. */
private[firesteel] final case class UnpackFloats(format: String) extends (Any => Array[Float]) {
  require(
    Seq("float16", "bfloat16", "float32").contains(format),
    s"unpack_floats takes the type float16, bfloat16 or float32, but got $format"
  )

  private val width = if (format == "float32") 4 else 2
  private val isHalf = format == "float16"

  /** The UDF takes any type, since Spark would otherwise cast text, such as base64, to its bytes. */
  def of(bytes: Column): Column = udf[Array[Float], Any](this).withName("unpack_floats")(bytes)

  override def apply(value: Any): Array[Float] = value match {
    case null => null
    case bytes: Array[Byte] =>
      require(
        bytes.length % width == 0,
        s"unpack_floats got ${bytes.length} bytes, but each $format takes $width"
      )
      decode(bytes, new Array(bytes.length / width))
    case other =>
      throw new IllegalArgumentException(
        s"unpack_floats takes a binary column, but got ${other.getClass.getName}. " +
          "Decode text first, as with unbase64 or unhex"
      )
  }

  /** Returns a function for generated code, which reuses its memory from row to row. */
  private[udf] def newRowFunction(): RowFunction = {
    val output = new ArrayOutput(FloatType)
    var floats = Array.emptyFloatArray
    _ match {
      case bytes: Array[Byte] if bytes.length % width == 0 =>
        val count = bytes.length / width
        if (floats.length != count) floats = new Array(count)
        output.of(decode(bytes, floats), Platform.FLOAT_ARRAY_OFFSET, count)
      case _ => null
    }
  }

  private def decode(bytes: Array[Byte], floats: Array[Float]): Array[Float] = {
    if (width == 4) ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN).asFloatBuffer.get(floats)
    else {
      val halves = if (isHalf) UnpackFloats.halves else null
      var at = 0
      while (at < floats.length) {
        val bits = bytes(2 * at) & 0xff | (bytes(2 * at + 1) & 0xff) << 8
        // A bfloat16 is the upper half of a float.
        floats(at) = if (isHalf) halves(bits) else intBitsToFloat(bits << 16)
        at += 1
      }
    }
    floats
  }
}

private[firesteel] object UnpackFloats {

  /** A half has a sign, 5 bits of exponent with a bias of 15, and 10 bits of fraction. */
  private lazy val halves = Array.tabulate(1 << 16) { bits =>
    val (exponent, fraction) = (bits >> 10 & 31, bits & 1023)
    val magnitude = exponent match {
      case 0 => fraction.toFloat / (1 << 24)
      case 31 => if (fraction == 0) Float.PositiveInfinity else Float.NaN
      case _ => intBitsToFloat((exponent - 15 + 127) << 23 | fraction << 13)
    }
    if (bits >> 15 == 0) magnitude else -magnitude
  }
}
