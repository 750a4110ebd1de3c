package firesteel.ml.clustering

import java.io.{ByteArrayOutputStream, PrintStream}
import java.util.concurrent.{Executors, LinkedBlockingQueue, TimeUnit}

import scala.collection.mutable

import org.apache.spark.scheduler.{SparkListener, SparkListenerJobStart}

import firesteel.ml.SparkSuite
import firesteel.ml.common.Page

/** Tests the progress listener and the report of a fit. */
class WatchingSuite extends SparkSuite {
  private lazy val rows = vectors(onALine(0, 1, 2, 6, 7, 20))

  // The centres go from 0 and 1 to 0 and 7.2, to 1 and 11, to 2.25 and 13.5, to 3.2 and 20.
  private def estimator = new KMeans().setInitialCenters(onALine(0, 1).toArray)

  for (exchange <- Seq("auto", "driver"))
    test(s"every iteration is heard and reported: $exchange") {
      val (heard, caller) = (mutable.Buffer.empty[FitProgress], Thread.currentThread)
      val listened = estimator.setProgressListener { progress =>
        assert(Thread.currentThread == caller)
        heard += progress
      }
      // Given a param pair, `fit` runs on a copy of the estimator.
      val model = withSetting("exchange", exchange)(listened.fit(rows, listened.maxIter -> 9))
      val steps = ("loading" -> 0) +: (0 to 4).map("iterating" -> _) :+ ("finishing" -> 5)
      assert(heard.map(step => step.phase -> step.iteration) == steps :+ ("done" -> 5))
      assert(heard.map(_.fraction) == heard.map(_.fraction).sortWith(_ < _))
      assert(heard.last.fraction == 1 && heard.last.cost == model.summary.trainingCost)

      val report = FitReport.of(model)
      assert(report.movedRows.toSeq == Seq(6L, 2L, 1L, 1L, 0L))
      val costs = Seq(423, 170.32, 124, 85.5625, 38.8)
      assert(report.costHistory.zip(costs).forall { case (a, b) => (a - b).abs < 1e-11 })
      assert(heard.slice(2, 6).map(_.cost) == report.costHistory.toSeq.init)
      assert(report.clusterSizes.toSeq == Seq(5L, 1L) && report.recoveries.isEmpty)
      assert(report.phases.contains("iterating") && report.phaseSeconds.forall(_ > 0))
      assert(report.peakBytes > 0 && report.spilledBytes == 0)
      assert(report.toString.contains("2  170.320           2") && report.toHtml.contains("83.3%"))
    }

  test("a report lists only the centres that exist") {
    val twice = vectors(onALine(1, 5, 9, 1, 5, 9))
    val page = FitReport.of(new KMeans().setK(6).fit(twice)).toString
    val clusters = """(?m)^ +\d+ +\d+ +\d+\.\d%$""".r.findAllIn(page).size
    assert(page.contains("only 3 distinct centers") && clusters == 3)
  }

  test("the bounds show in the share of distances skipped") {
    val report = FitReport.of(new KMeans().setK(30).setTol(0).fit(vectors(blobs(3000, 10))))
    assert(report.skippedShare > 0.5 && report.skippedShare < 1)
  }

  test("a listener that throws ends the fit, and the next one works") {
    val stopping = estimator.setProgressListener { progress =>
      if (progress.iteration == 2) throw new InterruptedException("enough")
    }
    assert(intercept[InterruptedException](stopping.fit(rows)).getMessage == "enough")
    assert(stopping.setProgressListener(null).fit(rows).summary.numIter == 5)
  }

  for (exchange <- Seq("auto", "driver"))
    test(s"a listener's jobs finish, on its own thread and on a pool's: $exchange") {
      val pool = Executors.newSingleThreadExecutor()
      def countOnPool() = pool.submit(() => rows.count()).get(1, TimeUnit.MINUTES)
      try {
        // The pool's thread starts before the fit, and so inherits nothing from it.
        val counts = mutable.Set(countOnPool())
        val counting = estimator.setProgressListener { progress =>
          if (progress.iteration == 0) counts ++= Seq(countOnPool(), rows.count())
        }
        assert(withSetting("exchange", exchange)(counting.fit(rows)).summary.numIter == 5)
        assert(counts == Set(6L))
      } finally pool.shutdownNow()
    }

  test("the bar covers all runs of a search on one line") {
    val bytes = new ByteArrayOutputStream
    val bar = new ProgressBar(new PrintStream(bytes))
    new KMeans().setNumRestarts(2).setProgressListener(bar).searchK(rows, Array(2, 3))
    val frames = bytes.toString.split("\r").tail
    assert(frames.head == "[--------------------] run 1 of 4, k = 2, loading")
    assert(frames.exists(_.startsWith("[##########----------] run 3 of 4, k = 3, seeding")))
    assert(frames.last.startsWith("[####################] run 4 of 4, k = 3, done, iteration"))
    assert(bytes.toString.indexOf('\n') == bytes.size - 1)
  }

  test("job descriptions show the progress when asked to, behind the user's own") {
    val (context, seen) = (spark.sparkContext, new LinkedBlockingQueue[String])
    val listener = new SparkListener {
      override def onJobStart(job: SparkListenerJobStart): Unit =
        Option(job.properties.getProperty("spark.job.description")).foreach(seen.put)
    }
    context.addSparkListener(listener)
    context.setJobDescription("mine")
    try {
      estimator.fit(rows)
      withSetting("describeJobs", "true")(estimator.fit(rows))
      assert(context.getLocalProperty("spark.job.description") == "mine")
      val last = "mine - Firesteel k-means: k = 2, done, iteration 5, cost 38.8000"
      val before =
        Iterator.continually(seen.poll(1, TimeUnit.MINUTES).trim).takeWhile(_ != last).toList
      assert(before.take(3).count(_ == "mine") == 2)
      for (text <- Seq("loading rows", "k = 2", "k = 2, iterating")) {
        assert(before.contains(s"mine - Firesteel k-means: $text"))
      }
    } finally {
      context.setJobDescription(null)
      context.removeSparkListener(listener)
    }
  }

  test("a page keeps text as text, and shortens a long table") {
    val table =
      Page.Table("<b>", Seq("<i>"), Seq.tabulate(99)(n => Seq(s"<$n>")), Seq.fill(99)(1.0))
    val page = Page("<h>", Seq("<k>" -> "<v>"), Seq(table))
    for (text <- Seq("h", "k", "v", "b", "i", "0", "98"))
      assert(page.html.contains(s"&lt;$text&gt;"))
    assert(page.text.contains("<14>\n   ...\n  <84>"))
  }
}
