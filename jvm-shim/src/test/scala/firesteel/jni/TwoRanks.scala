package firesteel.jni

import java.util.concurrent.{Exchanger, FutureTask}

import scala.concurrent.duration._

import firesteel.ml.clustering.kmeans.KMeansLibrary

/** Runs two ranks on two threads of this JVM, joined by real UCX and without Spark. */
final class TwoRanks(bundled: Boolean) {
  private val library = Library.get
  private val exchanger = new Exchanger[Array[Byte]]

  /** Trains on 1, 2, 11 and 12, half of them on each rank, and returns the centres. */
  def fit(): String = run { (rank, link, cancel) =>
    Scope { scope =>
      val partition = load(rank, Seq(1.0 + rank, 11.0 + rank), scope)
      val stats = swap(rank, library.partitionStats(partition))
      val kMeans = KMeansLibrary.get
      val plan =
        scope.own(kMeans.trainKMeans(2, 9, 0, false, 1, false, 0, false, 2, null, false, stats))
      val worker = scope.own(library.newWorker(plan, Array(partition), null))
      val pool = scope.own(library.newComputePool(2, cancel))
      while (!library.progress(plan).isDone) library.step(plan, worker, pool, link.handle)
      DoctorLibrary.get.timeAllReduce(link.handle, 1 << 20, 10)
      kMeans.centres(plan).map(_.head).sortWith(_ < _).mkString(" ")
    }
  }

  /** Returns rank 0's result. `work` gets the rank, its link and its cancel flag. */
  def run[T](work: (Int, Link, Long) => T): T = {
    val ranks = Seq(0, 1).map { rank =>
      val task = new FutureTask[T](() => asRank(rank, work))
      new Thread(task).start()
      task
    }
    ranks.map(_.get).head
  }

  private def asRank[T](rank: Int, work: (Int, Link, Long) => T): T = {
    val token = new Array[Byte](Link.TokenBytes)
    val link =
      Link.open(UcxChoice(bundled, None, None, Reach.Tcp), "127.0.0.1", token, 0, 1.minute)
    try
      Scope.using(library.newCancel()) { cancel =>
        link.connect(rank, swap(rank, link.address), cancel)
        val result = work(rank, link, cancel)
        link.finish()
        result
      }
    finally link.close()
  }

  private def swap(rank: Int, own: Array[Byte]): Array[Array[Byte]] = {
    val other = exchanger.exchange(own, 60, SECONDS)
    if (rank == 0) Array(own, other) else Array(other, own)
  }

  private def load(index: Int, rows: Seq[Double], scope: Scope): Long = {
    library.setBudget(1L << 28, 0, 0)
    val entries = DirectBuffers.allocate(4 * rows.length)
    val values = DirectBuffers.allocate(8 * rows.length)
    rows.foreach { value =>
      entries.putInt(-1)
      values.putDouble(value)
    }
    Seq(entries, values).foreach(_.flip())
    val store = scope.own(library.newStore(Array(sys.props("java.io.tmpdir")), false))
    val builder = scope.own(library.newBuilder(store, index, false))
    val none = DirectBuffers.allocate(0)
    library.loadRows(builder, 1, entries, values, false, none, none, none, -1)
    scope.own(library.finishPartition(builder))
  }
}
