package firesteel.jni

import scala.util.Random

import firesteel.ml.clustering.kmeans.KMeansLibrary

/** Makes 200 dense rows of 2^17 columns, which take 200 MiB. Each copy of 100 centres takes 100 MiB. */
final class WideRows {
  private val (rows, columns, rowsPerBatch) = (200, 1 << 17, 4)
  private val (library, kMeans) = (Library.get, KMeansLibrary.get)
  private val entries = DirectBuffers.allocate(4 * rowsPerBatch)
  private val values = DirectBuffers.allocate(8 * columns * rowsPerBatch)
  private val none = DirectBuffers.allocate(0)
  private val random = new Random(1)
  (0 until rowsPerBatch).foreach(row => entries.putInt(4 * row, -1))
  (0 until columns * rowsPerBatch).foreach(at => values.putDouble(8 * at, random.nextDouble()))

  /** Fits 100 centres within a budget that refuses nothing, and returns the clusters' total size. */
  def fit(): Long = Scope { scope =>
    library.setBudget(1L << 40, 0, 0)
    val pool = scope.own(library.newComputePool(2, scope.own(library.newCancel())))
    val partition = load(scope)
    val stats = Array(library.partitionStats(partition))
    val plan =
      scope.own(kMeans.trainKMeans(100, 1, 0, false, 1, false, 0, false, 2, null, false, stats))
    val worker = scope.own(library.newWorker(plan, Array(partition), null))
    while (!library.progress(plan).isDone) library.step(plan, worker, pool, 0)
    kMeans.sizes(plan).sum
  }

  private def load(scope: Scope): Long = {
    val store = scope.own(library.newStore(Array.empty, false))
    val builder = scope.own(library.newBuilder(store, 0, false))
    for (batch <- 0 until rows / rowsPerBatch) {
      // The first column tells the batches apart.
      (0 until rowsPerBatch).foreach(row => values.putDouble(8 * columns * row, 100.0 * batch))
      library.loadRows(builder, columns, entries, values, false, none, none, none, -1)
    }
    scope.own(library.finishPartition(builder))
  }
}
