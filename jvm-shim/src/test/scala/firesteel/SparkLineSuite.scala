package firesteel

import org.scalatest.funsuite.AnyFunSuite

class SparkLineSuite extends AnyFunSuite {
  test("a Spark that no jar serves is told which ones are served") {
    val unserved = Seq("3.4.4" -> "2.12.17", "3.5.1" -> "2.13.8", "5.0.0" -> "2.13.18")
    for ((spark, scala) <- unserved) {
      val problem = SparkLine.problem(spark, scala)
      assert(problem.contains(s"cannot run on Spark $spark with Scala $scala"))
      assert(problem.contains("needs Spark 3.5 with Scala 2.12, or Spark 4 with Scala 2.13"))
    }
  }
}
