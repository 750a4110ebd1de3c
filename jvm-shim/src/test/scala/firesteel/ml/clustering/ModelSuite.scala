package firesteel.ml.clustering

import java.nio.charset.StandardCharsets.ISO_8859_1

import org.apache.commons.lang3.SerializationUtils
import org.apache.spark.ml.attribute.{Attribute, NominalAttribute}
import org.apache.spark.ml.clustering.KMeansModel
import org.apache.spark.ml.linalg.Vectors
import org.apache.spark.ml.param.ParamMap
import org.apache.spark.sql.types._

import firesteel.ml.{Fitted, SparkSuite}

/** Tests what users do with the result of a fit. */
class ModelSuite extends SparkSuite {
  private val points = blobs(90, 5)
  private lazy val rows = vectors(points.take(40), points.drop(40))
  private lazy val estimator = new KMeans().setK(5).setSeed(3).setPredictionCol("label")
  private lazy val model = fitLikeStock(estimator, rows)

  private def sortedCenters(model: KMeansModel) =
    model.clusterCenters.map(_.toArray.toList).sortBy(_.head).toList

  test("the model is of stock's class, with the estimator's uid, and the estimator as parent") {
    assert(model.getClass == classOf[KMeansModel])
    assert(model.uid == estimator.uid && (model.parent eq estimator))
    assert(model.numFeatures == 3 && model.clusterCenters.length == 5)
  }

  test("a copy of the model keeps its parent and its summary") {
    val copy = model.copy(ParamMap.empty)
    assert(copy.uid == model.uid && (copy.parent eq estimator))
    assert(Fitted(copy).differenceFrom(Fitted(model)).isEmpty)
  }

  test("a serialised model names no class of ours, and keeps its sizes") {
    val bytes = SerializationUtils.serialize(model)
    assert(!new String(bytes, ISO_8859_1).toLowerCase.contains("firesteel"))
    val copy = SerializationUtils.deserialize[KMeansModel](bytes)
    assert(copy.summary.clusterSizes.toSeq == Seq.fill(5)(18L))
  }

  test("transform finds the blobs, and says how many labels there are") {
    val labelled = model.transform(rows)
    val labels = labelled.collect().map(_.getAs[Int]("label")).toSeq
    assert(labels.take(5).sorted == (0 until 5))
    assert(labels == Seq.fill(18)(labels.take(5)).flatten)
    assert(points.map(model.predict) == labels)
    val attribute = Attribute.fromStructField(labelled.schema("label"))
    assert(attribute.asInstanceOf[NominalAttribute].getNumValues.contains(5))
  }

  test("the summary is complete") {
    val summary = model.summary
    assert((summary.featuresCol, summary.predictionCol, summary.k) == (("features", "label", 5)))
    assert(summary.predictions.columns.toSeq == Seq("features", "label"))
    assert(summary.cluster.columns.toSeq == Seq("label"))
    assert(summary.predictions.count() == 90)
    assert(summary.clusterSizes.toSeq == Seq.fill(5)(18L))
    val cost =
      points.map(point => Vectors.sqdist(point, model.clusterCenters(model.predict(point))))
    assert((summary.trainingCost / cost.sum - 1).abs < 1e-9)
  }

  test("the summary keeps the columns of the fit when the model's are renamed first") {
    val renamed = new KMeans().fit(rows).setFeaturesCol("in").setPredictionCol("out")
    assert(renamed.summary.predictions.columns.toSeq == Seq("features", "prediction"))
  }

  test("the model's columns can be renamed") {
    val renamed = model.copy(ParamMap.empty).setFeaturesCol("in").setPredictionCol("out")
    val labelled = renamed.transform(rows.toDF("in"))
    assert(labelled.columns.toSeq == Seq("in", "out"))
    assert(labelled.head().getInt(1) == model.predict(points.head))
  }

  test("column names are text") {
    val name = "größe (cm) %s"
    assert(fitLikeStock(new KMeans().setFeaturesCol(name), rows.toDF(name)).getFeaturesCol == name)
  }

  test("cosine groups rows by direction and gives centres of unit length") {
    val rays = for (length <- Seq(0.1, 7.0, 900.0); angle <- Seq(0.2, 2.0, 4.0)) yield {
      val turned = angle + length / 1e4
      Vectors.dense(length * math.cos(turned), length * math.sin(turned))
    }
    val model = fitLikeStock(new KMeans().setK(3).setDistanceMeasure("cosine"), vectors(rays))
    val labels = rays.map(model.predict)
    assert(labels.distinct.size == 3 && labels == Seq.fill(3)(labels.take(3)).flatten)
    assert(model.clusterCenters.forall(center => (Vectors.norm(center, 2) - 1).abs < 1e-15))
  }

  test("every form of the same numbers gives the same model") {
    val floats = points.map(_.toArray.map(_.toFloat))
    val dense = floats.map(row => Vectors.dense(row.map(_.toDouble)))
    val forms = Seq(
      features(ArrayType(FloatType, containsNull = false), floats),
      features(ArrayType(DoubleType, containsNull = false), dense.map(_.toArray)),
      vectors(dense.map(_.toSparse)),
      vectors(dense.map(row => if (row(0) > 0) row.toSparse else row))
    )
    val expected = Fitted(fitLikeStock(estimator, vectors(dense)))
    for (form <- forms)
      assert(Fitted(fitLikeStock(estimator, form)).differenceFrom(expected).isEmpty)
  }

  test("a centre is the weighted mean, and sizes ignore weights") {
    val rows = onALine(0, 4, 100, 108).zip(Seq(3, 1, 1, 7))
    val types = Seq[(DataType, Int => Any)](
      ByteType -> (_.toByte),
      IntegerType -> (weight => weight),
      FloatType -> (_.toFloat),
      DecimalType(5, 2) -> (BigDecimal(_))
    )
    for ((dataType, convert) <- types) {
      val input = weighted(rows.map { case (row, weight) => (row, convert(weight)) }, dataType)
      val model = fitLikeStock(new KMeans().setWeightCol("weight"), input)
      assert(sortedCenters(model) == List(List(1.0), List(107.0)))
      assert(model.summary.clusterSizes.toSeq == Seq(2L, 2L))
    }
  }

  test("weights of 1 change nothing, and a weight of 2 is a row given twice") {
    for (measure <- Seq("euclidean", "cosine")) {
      def make = new KMeans().setK(5).setSeed(3).setDistanceMeasure(measure)
      val ones = make.setWeightCol("weight").fit(weighted(points.map(_ -> 1.0)))
      assert(Fitted(ones).differenceFrom(Fitted(make.fit(vectors(points)))).isEmpty)

      val doubled = weighted(points.zipWithIndex.map { case (row, i) =>
        (row, if (i < 9) 2.0 else 1.0)
      })
      val repeated = make.fit(vectors(points ++ points.take(9)))
      assert(sortedCenters(make.setWeightCol("weight").fit(doubled)) == sortedCenters(repeated))
    }
  }

  test("as many centres as rows gives each row its own, whatever the weights") {
    val rows = weighted(onALine(1, 20, 300, 4000).zip(Seq(0.5, 2.0, 8.0, 4.0)))
    val model = fitLikeStock(new KMeans().setK(4).setInitSteps(5).setWeightCol("weight"), rows)
    assert(sortedCenters(model).flatten == List(1.0, 20.0, 300.0, 4000.0))
  }
}
