package firesteel.ml.clustering

import java.nio.file.{Files, Paths}
import java.util.{Arrays, Random}

import org.apache.spark.ml.linalg.Vectors
import org.apache.spark.sql.functions.{col, udf}

import firesteel.ml.SparkSuite

/** Tests sizes at which a careless table or a 32-bit offset would show. It needs a local master. */
class LargeCasesSuite extends SparkSuite {
  private val MiB = 1L << 20

  private def status(field: String): Long = {
    val text = new String(Files.readAllBytes(Paths.get("/proc/self/status")), "UTF-8")
    s"$field:\\s+(\\d+) kB".r.findFirstMatchIn(text).get.group(1).toLong * 1024
  }

  /** Returns the result, and how far resident memory outside the heap rose meanwhile. */
  private def withNativePeak[T](body: => T): (T, Long) = {
    spark.range(1).count()
    Files.write(Paths.get("/proc/self/clear_refs"), "5".getBytes) // Resets the high-water mark.
    val before = status("VmRSS") - Runtime.getRuntime.totalMemory
    val result = body
    (result, status("VmHWM") - Runtime.getRuntime.totalMemory - before)
  }

  test("sparse rows of 2^18 columns stay sparse") {
    val (count, columns) = (20000, 1 << 18) // 20 GiB as dense floats.
    val random = new Random(1)
    val rows = Seq.tabulate(count) { i =>
      val indices = Array(i % 3, 3 + random.nextInt(columns - 4), columns - 1)
      Vectors.sparse(columns, indices, Array(5, random.nextDouble(), 1))
    }
    val estimator = new KMeans().setK(3).setMaxIter(2)
    val (model, peak) = withNativePeak(fitLikeStock(estimator, vectors(rows)))
    assert(model.summary.clusterSizes.sorted.toSeq == Seq(6666L, 6667L, 6667L))
    assert(peak < 512 * MiB)
  }

  test("k = 50,000 needs no table of k x k or rows x k") {
    // Stock would take minutes. With as many centres as rows, each row must find its own.
    val lattice = Seq.tabulate(50000)(i => Vectors.dense(i % 37, i / 37 % 37, i / 37 / 37))
    val estimator = new KMeans().setK(50000).setInitMode("random")
    val (model, peak) = withNativePeak(estimator.fit(vectors(lattice)))
    assert(peak < 512 * MiB) // Either table would have 2.5 billion entries.
    assert(model.clusterCenters.toSet.diff(lattice.toSet).isEmpty)
    assert(model.summary.clusterSizes.count(_ == 1) == 50000)
    assert((model.summary.numIter, model.summary.trainingCost) == ((1, 0.0)))
  }

  test("one partition above 2 GiB") {
    // No float holds these values, so they take 8 bytes each. The second cluster lies past 2 GiB.
    val (columns, near, far) = (4096, 1L << 16, 1024L)
    val row = udf { (id: Long) =>
      val values = new Array[Double](columns)
      Arrays.fill(values, if (id < near) 0.1 else 7.3)
      values
    }
    val rows = spark.range(0, near + far, 1, 1).select(row(col("id")).as("features"))
    val model = new KMeans().setInitSteps(3).setMaxIter(1).fit(rows)
    val clusters = model.clusterCenters.zip(model.summary.clusterSizes).sortBy(_._1(0))
    assert(clusters.map(_._2).toSeq == Seq(near, far))
    assert(clusters.map(_._1.toArray.toSet).toSeq == Seq(Set(0.1), Set(7.3)))
  }
}
