package firesteel.ml

import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.functions.col
import org.apache.spark.sql.types._

import firesteel.ml.clustering.KMeans
import firesteel.ml.functions.non_null_array

class NonNullArraySuite extends SparkSuite {
  private def cured(rows: DataFrame) = rows.select(non_null_array(col("features")).as("features"))

  test("arrays from Parquet and JSON get a type that stock takes") {
    val written = features(
      ArrayType(FloatType, containsNull = false),
      blobs(40, 2).map(_.toArray.map(_.toFloat))
    )
    for (format <- Seq("parquet", "json")) withDirectory { directory =>
      written.write.format(format).save(s"$directory/rows")
      val rows = spark.read.format(format).load(s"$directory/rows")
      assert(fitLikeStock(new KMeans(), cured(rows)).transform(cured(rows)).collect().length == 40)
    }
  }

  for (ansi <- Seq(false, true)) {
    def inMode(body: => Unit): Unit = withConf("spark.sql.ansi.enabled", ansi)(body)

    test(s"floats stay floats and other numbers become doubles, unrounded (ANSI: $ansi)")(inMode {
      val conversions = Seq[(DataType, Any, DataType, Any)](
        (FloatType, 0.1f, FloatType, 0.1f),
        (DoubleType, 0.1, DoubleType, 0.1),
        (IntegerType, 16777217, DoubleType, 16777217.0),
        (LongType, 16777217L, DoubleType, 16777217.0),
        (DecimalType(9, 8), BigDecimal("1.00000001"), DoubleType, 1.00000001)
      )
      for ((from, value, to, expected) <- conversions) {
        val rows = cured(features(ArrayType(from), Seq(Seq(value), null)))
        assert(rows.schema.head.dataType == ArrayType(to, containsNull = false))
        assert(rows.collect().map(_.get(0)).toSeq == Seq(Seq(expected), null))
      }
    })
  }

  test("a null element fails the fit, and never becomes 0") {
    val rows = cured(features(ArrayType(DoubleType), Seq(Seq(1.0, 2.0), Seq[Any](1.0, null))))
    val failure = intercept[Exception](new KMeans().fit(rows))
    assert(failure.getMessage.contains("found a null element"))
  }
}
