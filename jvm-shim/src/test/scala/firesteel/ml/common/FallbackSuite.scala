package firesteel.ml.common

import org.apache.spark.SparkException

import firesteel.jni.{NativeException, NativeUnavailableException}
import firesteel.ml.{Fitted, SparkSuite}
import firesteel.ml.clustering.{FitReport, KMeans}
import firesteel.runtime.conf.Step
import firesteel.runtime.failure.{InputRefused, NoFallback, OutOfRetries, Unsupported}

class FallbackSuite extends SparkSuite {
  private val outOfRetries = new SparkException("executor 1 was lost", new OutOfRetries(null))
  private val ours = Seq(
    new NativeUnavailableException("no library") -> classOf[FallbackReason.Unavailable],
    new SparkException("", new NativeException("budget")) -> classOf[FallbackReason.NativeFailure],
    new Unsupported("this option") -> classOf[FallbackReason.Unsupported],
    outOfRetries -> classOf[FallbackReason.OutOfRetries],
    new NumberFormatException("0.5") -> classOf[FallbackReason.Unexpected],
    new NoSuchMethodError("a later Spark") -> classOf[FallbackReason.Unexpected]
  )

  /** Returns what a job gets, by import and under the agent, if Firesteel throws `error`. */
  private def outcomes(error: Throwable, settings: (String, String)*): Seq[Any] = {
    val conf = settings.map { case (key, value) => s"spark.firesteel.$key" -> value }.toMap
    def caught(body: => String) =
      try body
      catch { case thrown: Throwable => thrown }
    Seq(
      caught(Fallback.nativeOrStock[String](Step.KMeans, conf)(_ => throw error)(_ => "stock")),
      caught(
        Fallback.inPlaceOfStock[String](Step.KMeans, conf)(_ => throw error).getOrElse("stock")
      )
    )
  }

  test("every failure of ours has its reason and goes to stock, unless strict") {
    for ((error, reason) <- ours) {
      assert(FallbackReason.of(error).getClass == reason)
      assert(outcomes(error) == Seq("stock", "stock"))
      for (strict <- outcomes(error, "strict" -> "true")) {
        assert(strict == error || strict.asInstanceOf[Throwable].getCause == error)
      }
    }
  }

  test("a step is switched off by its own key or by the main one, even in strict mode") {
    for (key <- Seq("enabled", "kmeans.enabled")) {
      assert(outcomes(outOfRetries, key -> "false", "strict" -> "true") == Seq("stock", "stock"))
    }
  }

  test("a named exchange is used, or the fit fails") {
    assert(outcomes(outOfRetries, "exchange" -> "ucx") == Seq(outOfRetries, outOfRetries))
  }

  test("refused input is an error by import, and is left to stock under the agent") {
    val error = new IllegalArgumentException("k is too large")
    assert(outcomes(new InputRefused(error)) == Seq(error, "stock"))
  }

  test("the user's own failures and interrupts never go to stock") {
    val (users, interrupt) = (new NativeException("from a listener"), new InterruptedException)
    assert(outcomes(new NoFallback(users)) == Seq(users, users))
    assert(outcomes(interrupt) == Seq(interrupt, interrupt))
    intercept[InterruptedException](Fallback.nativeOrStock[String](Step.KMeans, Map.empty) { _ =>
      Thread.currentThread.interrupt()
      throw new NativeUnavailableException("closed by an interrupt")
    }(_ => "stock"))
  }

  test("a budget that is too small for the centres gives stock's model, by import") {
    val rows = vectors(blobs(12, 4, columns = 40000))
    val estimator = new KMeans().setK(4).setInitMode("random").setMaxIter(1).setSolver("row")
    val native = estimator.fit(rows)
    withSetting("memory", "1m") {
      assert(intercept[SparkException](estimator.fit(rows)).getMessage.contains("budget"))
      val model = withSetting("strict", "false")(estimator.fit(rows))
      assert(FitReport.of(model).exchange == "mllib")
      assert(FitReport.of(model).fallbackReason.contains("budget"))
      assert(FitReport.of(model).toString.contains("budget"))
      assert(FitReport.of(native).fallbackReason.isEmpty)
      assert(Fitted(model).differenceFrom(Fitted(native)).isEmpty)
    }
  }
}
