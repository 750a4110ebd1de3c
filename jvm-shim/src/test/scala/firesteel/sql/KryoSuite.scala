package firesteel.sql

import org.apache.spark.ml.functions.array_to_vector
import org.apache.spark.sql.functions.{col, expr}
import org.scalatest.DoNotDiscover

import firesteel.ml.clustering.ClusterProfile
import firesteel.ml.functions.nearest_centers

/** This suite starts a context of its own, so it must run before those that share one. */
@DoNotDiscover
class KryoSuite extends QuerySuite {
  test("a column of nearest centres keeps its model in a later context") {
    var nearest = array_to_vector(expr("array(sin(id), cos(id), sin(2 * id), cos(3 * id))"))
    def found() = fast(spark.range(10).select(nearest).collect().toSeq)
    var first = Seq.empty[Any]
    inOwnSession(usesKryo = false) {
      nearest = nearest_centers(modelOf(points(60, 4)), nearest)
      first = found()
    }
    inOwnSession(usesKryo = false)(assert(first.length == 10 && found() == first))
  }

  test("queries and profiles work where Kryo refuses classes that are not registered") {
    inOwnSession(usesKryo = true) {
      val model = modelOf(points(60, 4))
      val features = array_to_vector(expr("array(sin(id), cos(id), sin(2 * id), cos(3 * id))"))
      val rows = spark.range(0, 200, 1, 2).withColumn("features", features)
      val predicted = likeStock(model.transform(rows))
      assert(nativeRows(predicted) == 200)
      assert(nativeRows(likeStock(rows.select(nearest_centers(model, col("features"), 2)))) == 200)
      val labels = predicted.collect().map(_.getAs[Int]("prediction"))
      val profile = fast(ClusterProfile.of(model, rows))
      assert(profile.sizes.toSeq == (0 until 60).map(cluster => labels.count(_ == cluster).toLong))
    }
  }
}
