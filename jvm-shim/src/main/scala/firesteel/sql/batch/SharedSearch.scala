package firesteel.sql.batch

import java.util.concurrent.{ScheduledThreadPoolExecutor, TimeUnit}
import java.util.concurrent.atomic.AtomicLong

import scala.collection.mutable

import org.apache.spark.{TaskContext, TaskKilledException}

import firesteel.jni.{Library, NativeLoader}
import firesteel.runtime.conf.Settings
import firesteel.runtime.executor.BudgetShare

/** Holds a search's centres in native memory, once for all the tasks and partitions of an executor. */
private[batch] final class SharedSearch private (search: Search, settings: Settings) {
  private val bytesSeen = new AtomicLong
  private val budget = BudgetShare.ofQuery(settings)
  private var created: Option[Long] = None
  private var isClosed = false

  /** The companion counts the tasks that use this search, under its own lock. */
  private var users = 0

  def handle: Long = synchronized {
    // PySpark reads a task's rows on another thread, which can outlive the task.
    if (isClosed) throw new TaskKilledException("its task has ended")
    if (created.isEmpty) {
      budget.open()
      created = Some(budget.explaining(search.open(settings.instructionSet.orNull)))
    }
    created.get
  }

  /**
   * Counts a batch, and says whether to search it. Loading the library and laying out the centres each
   * wait until the JVM has spent about as long on the rows, so that a small query pays for neither.
   */
  def isWorthIt(rows: Int, bytes: Long): Boolean = settings.strict || {
    val centers = search.centers.value
    val work = search.comparisons * bytes / 8 + SharedSearch.WorkPerRow * rows
    val repaysLayout = bytesSeen.addAndGet(bytes) >= 8L * centers.columns
    val repaysLibrary =
      NativeLoader.isLoaded || SharedSearch.workInJvm.addAndGet(work) > SharedSearch.WorkToLoad
    repaysLayout && repaysLibrary
  }

  private def close(): Unit = synchronized {
    isClosed = true
    created.foreach(Library.get.cleanup(_))
    budget.close()
  }
}

private[batch] object SharedSearch {

  // Work is counted in multiplications, which take the JVM about a nanosecond each.
  private val WorkToLoad = 200L * 1000 * 1000
  private val WorkPerRow = 500L
  private val workInJvm = new AtomicLong

  /** A search outlives its last task by this long, so that the next task finds it ready. */
  private val LingerMillis = 500L

  private final case class Key(model: Any, settings: Settings)

  private val searches = mutable.Map.empty[Key, SharedSearch]

  private lazy val timer = {
    val pool = new ScheduledThreadPoolExecutor(
      1,
      (work: Runnable) => {
        val thread = new Thread(work, "Firesteel search cleaner")
        thread.setDaemon(true)
        thread
      }
    )
    pool.setKeepAliveTime(1, TimeUnit.SECONDS)
    pool.allowCoreThreadTimeOut(true)
    pool
  }

  /** Returns the shared search, which stays at least until the calling task ends. */
  def ofTask(wanted: Search, settings: Settings): SharedSearch = {
    val id = Key(wanted.key, settings)
    val search = synchronized {
      searches.getOrElseUpdate(id, new SharedSearch(wanted, settings)).users += 1
      searches(id)
    }
    val later: Runnable = () => release(id)
    TaskContext.get().addTaskCompletionListener[Unit] { _ =>
      timer.schedule(later, LingerMillis, TimeUnit.MILLISECONDS)
    }
    search
  }

  private def release(id: Key): Unit = synchronized {
    searches(id).users -= 1
    if (searches(id).users == 0) searches.remove(id) else None
  }.foreach(_.close())
}
