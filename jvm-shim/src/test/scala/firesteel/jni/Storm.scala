package firesteel.jni

import java.util.concurrent.atomic.AtomicBoolean

/** Makes HotSpot raise and handle SIGSEGV, by compiled null checks, stack overflows and safepoints. */
object Storm {
  private final class Cell(val value: Int)

  private val isCalm = new AtomicBoolean(true)
  @volatile private var rounds = 0
  private var thread: Option[Thread] = None

  /** Returns how many errors were caught, which is always 2. */
  def round(): Int = {
    // The null comes last, when `read` has been compiled on the assumption that there is none.
    val cells = Array.fill(50000)(new Cell(1)) :+ (null: Cell)
    val nulls = cells.count(read(_) < 0)
    val overflows =
      try descend(0)
      catch { case _: StackOverflowError => 1 }
    System.gc()
    nulls + overflows
  }

  /** Raises these signals on a thread of its own until `stop`. */
  def start(): Int = synchronized {
    if (isCalm.getAndSet(false)) {
      rounds = 0
      thread = Some(new Thread(() => rage()))
      thread.foreach(_.setDaemon(true))
      thread.foreach(_.start())
    }
    rounds
  }

  /** Returns the number of rounds since `start`. */
  def stop(): Int = synchronized {
    isCalm.set(true)
    thread.foreach(_.join())
    rounds
  }

  private def rage(): Unit = while (!isCalm.get) {
    val start = System.nanoTime
    if (round() == 2) rounds += 1
    // Full collections must leave the other threads most of the time.
    Thread.sleep(3 * (System.nanoTime - start) / 1000000)
  }

  private def read(cell: Cell): Int =
    try cell.value
    catch { case _: NullPointerException => -1 }

  private def descend(depth: Int): Int = descend(depth + 1) + 1
}
