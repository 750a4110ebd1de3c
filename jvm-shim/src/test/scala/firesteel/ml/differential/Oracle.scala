package firesteel.ml.differential

import java.nio.file.{Files, Paths, StandardCopyOption}

import scala.util.Try

import org.apache.commons.lang3.SerializationUtils
import org.apache.spark.{SPARK_VERSION, TinyJobsContext}
import org.apache.spark.mllib.clustering.RowSolver

import firesteel.ml.{Fitted, SparkSuite}

/** Gives stock MLlib's answer to a case. */
object Oracle {

  /** Answers are kept in the directory `STOCK_ANSWERS`, if the environment names one. */
  def answer(input: Case): Try[Fitted] = sys.env.get("STOCK_ANSWERS").fold(ask(input)) { root =>
    val content = (input.toString, input.partitions.flatten.toList).hashCode
    val file = Paths.get(root, SPARK_VERSION, f"${input.number}-$content%08x")
    if (Files.exists(file)) SerializationUtils.deserialize[Try[Fitted]](Files.readAllBytes(file))
    else {
      val answer = ask(input)
      // A failure may be this run's own, such as an interrupt.
      if (answer.isSuccess) {
        val part = Files.createTempFile(Files.createDirectories(file.getParent), "answer", ".part")
        Files.write(part, SerializationUtils.serialize(answer.asInstanceOf[java.io.Serializable]))
        Files.move(part, file, StandardCopyOption.ATOMIC_MOVE)
      }
      answer
    }
  }

  /** Most cases skip the SQL layer and the scheduler, which take nine tenths of a small fit. */
  private def ask(input: Case): Try[Fitted] = Try {
    if (input.number % 25 == 0) Fitted(SparkSuite.stockTwin(input.estimator).fit(input.frame))
    else TinyJobsContext.onThisThread(RowSolver.fit(input))
  }
}
