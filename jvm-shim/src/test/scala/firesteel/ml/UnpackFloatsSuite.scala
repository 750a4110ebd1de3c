package firesteel.ml

import java.lang.Float.floatToIntBits

import org.apache.commons.lang3.exception.ExceptionUtils
import org.apache.spark.ml.clustering.{KMeans => StockKMeans}
import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.execution.WholeStageCodegenExec
import org.apache.spark.sql.functions.col
import org.apache.spark.sql.types.{ArrayType, BinaryType, FloatType, StringType}

import firesteel.ml.clustering.{JavaCaller, KMeans}
import firesteel.ml.functions.unpack_floats

class UnpackFloatsSuite extends SparkSuite {
  private def packed(width: Int, numbers: Seq[Int]): Array[Byte] =
    numbers.flatMap(bits => (0 until width).map(at => (bits >> 8 * at).toByte)).toArray

  private def unpacked(format: String, rows: Array[Byte]*): DataFrame =
    features(BinaryType, rows).select(unpack_floats(col("features"), format).as("features"))

  /** Follows IEEE 754's definition of a binary format, in the arithmetic of doubles. */
  private def decoded(bits: Int, exponentBits: Int, fractionBits: Int): Float = {
    val (fractions, exponents) = (1L << fractionBits, 1L << exponentBits)
    val number = Integer.toUnsignedLong(bits)
    val (fraction, exponent) =
      (number % fractions / fractions.toDouble, number / fractions % exponents)
    val bias = exponents / 2 - 1
    val magnitude =
      if (exponent == exponents - 1) (if (fraction == 0) Double.PositiveInfinity else Double.NaN)
      else if (exponent == 0) fraction * math.pow(2, 1.0 - bias)
      else (1 + fraction) * math.pow(2, exponent.toDouble - bias)
    (if (number >= fractions * exponents) -magnitude else magnitude).toFloat
  }

  for (isRewritten <- Seq(true, false)) {
    def inMode(body: => Any): Any = withSetting("features.enabled", s"$isRewritten")(body)
    val mode = if (isRewritten) "in generated code" else "as a UDF"

    test(s"every half and bfloat16, and floats of every exponent, $mode")(inMode {
      val all = 0 until 1 << 16
      val formats = Seq(("float16", 5, 10, all), ("bfloat16", 8, 7, all)) :+
        (("float32", 8, 23, all.map(it => it << 16 | it * 31 % 65536)))
      for ((format, exponent, fraction, numbers) <- formats) {
        val rows = Seq(numbers.take(3), Nil, numbers.drop(3).take(40000), numbers.drop(40003))
        val query = unpacked(format, rows.map(packed((exponent + fraction + 1) / 8, _)): _*)
        val found = query.collect().toList.map(_.getSeq[Float](0).map(floatToIntBits).toList)
        val expected = rows.map(_.map(it => floatToIntBits(decoded(it, exponent, fraction))))
        assert(found.corresponds(expected)(_ == _))
        assert(query.schema.head.dataType == ArrayType(FloatType, containsNull = false))
        val plan = query.queryExecution.executedPlan
        assert(plan.isInstanceOf[WholeStageCodegenExec])
        assert(s"$plan".contains("firesteel_unpack_floats") == isRewritten)
      }
    })

    test(s"null stays null, and bytes that end within a number are named, $mode")(inMode {
      assert(unpacked("float16", null: Array[Byte]).head().isNullAt(0))
      for ((format, width) <- Seq("float16" -> 2, "bfloat16" -> 2, "float32" -> 4)) {
        val error = intercept[Exception](unpacked(format, new Array[Byte](7)).collect())
        val message = s"unpack_floats got 7 bytes, but each $format takes $width"
        assert(ExceptionUtils.getRootCauseMessage(error).contains(message))
      }
    })

    test(s"text and arrays are refused, $mode")(inMode {
      for (
        rows <- Seq(features(StringType, Seq("AAAA")), features(ArrayType(FloatType), Seq(Seq(1f))))
      ) {
        val error =
          intercept[Exception](rows.select(unpack_floats(col("features"), "float16")).head())
        assert(ExceptionUtils.getRootCauseMessage(error).contains("takes a binary column"))
      }
    })
  }

  test("an unknown type is refused at once") {
    val unknown = intercept[IllegalArgumentException](unpack_floats(col("features"), "half"))
    assert(unknown.getMessage.contains("float16, bfloat16 or float32, but got half"))
  }

  test("halves that Java unpacks are clustered as stock clusters them") {
    val bytes =
      Seq.tabulate(90)(row => packed(2, Seq.tabulate(70)(0x3000 + row % 3 * 2000 + row * _ % 99)))
    val rows = JavaCaller.unpack(features(BinaryType, bytes))
    val stock = new StockKMeans().setK(3).setSolver("row").fit(rows)
    val expected = stock.transform(rows).collect().toList
    withSetting("features.enabled", "true")(withSetting("predict.enabled", "true") {
      val model = new KMeans().setK(3).fit(rows)
      assert(Fitted(model).differenceFrom(Fitted(stock)).isEmpty)
      assert(model.transform(rows).collect().toList == expected)
    })
  }
}
