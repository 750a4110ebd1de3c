package firesteel.jni

import java.io.File
import java.lang.ref.WeakReference
import java.lang.reflect.InvocationTargetException
import java.net.URLClassLoader
import java.nio.ByteBuffer
import java.nio.file.{Files, Paths}
import java.nio.file.attribute.PosixFilePermissions
import java.util.concurrent.{CountDownLatch, ExecutionException, FutureTask}

import scala.concurrent.duration._
import scala.util.Try

/** Calls tests/comm/spy.c, which sees what Java cannot. */
final class Spy {
  System.load(sys.props("spy"))
  // The JDK takes a signal of its own when it first reads from a channel.
  Files.readAllBytes(Paths.get(sys.props("spy")))

  @native def printProcess(): Unit
  @native def useOtherUcx(): Unit
  @native def limitAddressSpace(mebibytes: Int): Unit
}

/** Takes the steps that its arguments name, in a bare JVM, for tests/comm. Prints `step: result`. */
object Steps {
  private lazy val spy = new Spy

  def main(steps: Array[String]): Unit = steps.foreach(step => println(s"$step: ${outcome(step)}"))

  private def outcome(step: String): Any =
    try take(step)
    catch {
      case wrapped: ExecutionException => wrapped.getCause
      case error: Exception => error
    }

  private def take(step: String): Any = step match {
    case "load" => load()
    case "instruction-sets" => DoctorLibrary.get.instructionSets()
    case "other-abi" => initWith(0)
    case "class-loaders" => (inClassLoaders() ++ inClassLoaders()).mkString(", ")
    case "fit" => new TwoRanks(bundled = true).fit()
    case "system-fit" => new TwoRanks(bundled = false).fit()
    case "ucx-version" => DoctorLibrary.get.ucxVersion(NativeLoader.load().toString)
    case "ucx-in-turn" => loadUcxInTurn()
    case "process" => spy.printProcess()
    case "other-ucx" => spy.useOtherUcx()
    case "unguarded-ucx" => System.load(sys.props("ucp"))
    case "storm" => Seq.fill(5)(Storm.round()).sum
    case "start-storm" => Storm.start()
    case "stop-storm" => Storm.stop()
    case "heap-buffer" => open(ByteBuffer.allocate(1 << 16))
    case "pinning" => pinning()
    case "close-twice" => closedLink()
    case "use-after-close" => Library.get.linkAddress(closedLink())
    case "use-on-other-thread" => useOnOtherThread()
    case "close-on-other-thread" => closeOnOtherThread()
    case "abandon-link" => abandonLink()
    case "unknown-class" => Library.bound(spy)
    case "fill-the-heap" => fillTheHeap()
    case "direct-buffer-too-large" => DirectBuffers.allocate(1 << 30)
    case "wide-fit" => fitWideRows(sys.props("spareMiB").toInt)
    case "panic" => Scope.using(Library.get.newCancel())(Library.get.newComputePool(0, _))
    case "exit-in-flight" => exitInFlight()
  }

  private def load(): String = {
    Library.get
    val directory = NativeLoader.load().getParent
    s"${PosixFilePermissions.toString(Files.getPosixFilePermissions(directory))} $directory"
  }

  private def initWith(abi: Int): Any = {
    val init = classOf[Library].getDeclaredMethods.find(_.getName.endsWith("init")).get
    init.setAccessible(true)
    try init.invoke(Library.get, Int.box(abi))
    catch { case wrapped: ReflectiveOperationException => wrapped.getCause }
  }

  /** Fits in two new class loaders at once, and lets the collector have them. */
  private def inClassLoaders(): Seq[AnyRef] = {
    val path = sys.props("java.class.path").split(":").map(new File(_).toURI.toURL)
    val fits = Seq.fill(2)(new FutureTask[AnyRef](() => {
      val loader = new URLClassLoader(path, ClassLoader.getSystemClassLoader.getParent)
      val ranks = loader.loadClass(classOf[TwoRanks].getName)
      try ranks.getMethod("fit").invoke(ranks.getConstructors.head.newInstance(Boolean.box(true)))
      catch { case wrapped: InvocationTargetException => throw wrapped.getCause }
      finally loader.close()
    }))
    fits.foreach(new Thread(_).start())
    try fits.map(_.get)
    finally System.gc()
  }

  /**
   * Returns the state and result of a thread that loads UCX while another class loader seems to do
   * so.
   */
  private def loadUcxInTurn(): String = {
    val (library, bundle) = (DoctorLibrary.get, NativeLoader.load().toString)
    val load = new FutureTask[String](() => library.ucxVersion(bundle))
    val thread = new Thread(load)
    val state = classOf[ProcessBuilder].synchronized {
      thread.start()
      while (thread.isAlive && thread.getState != Thread.State.BLOCKED) Thread.sleep(1)
      thread.getState
    }
    s"$state, then ${load.get}"
  }

  private def open(memory: ByteBuffer): Long = {
    val bundle = NativeLoader.load().toString
    Library.get.openLink(
      bundle,
      "127.0.0.1",
      null,
      null,
      Reach.Tcp.id,
      new Array(16),
      0,
      60000,
      memory
    )
  }

  /** Tells whether a buffer that only the library refers to survives, before and after the clean-up. */
  private def pinning(): String = {
    def openOnNewBuffer() = {
      val memory = ByteBuffer.allocateDirect(1 << 16)
      (open(memory), new WeakReference(memory))
    }
    val (link, memory) = openOnNewBuffer()
    def fate() = {
      System.gc()
      if (memory.get == null) "freed" else "held"
    }
    val before = fate()
    Library.get.cleanup(link)
    s"$before, then ${fate()}"
  }

  private def closedLink(): Long = {
    val link = open(ByteBuffer.allocateDirect(1 << 16))
    Seq(link, link, 0L, -1L).foreach(Library.get.cleanup)
    link
  }

  private def useOnOtherThread(): Any = Scope.using(open(ByteBuffer.allocateDirect(1 << 16))) {
    link => onOtherThread(Library.get.linkAddress(link))
  }

  /** Tells whether the next link gets the buffer of one that another thread has tried to close. */
  private def closeOnOtherThread(): String = {
    def openLink() =
      Link.open(
        UcxChoice(bundled = true, None, None),
        "127.0.0.1",
        new Array(16),
        0,
        1.minute
      )
    val memory = classOf[Link].getDeclaredField("memory")
    memory.setAccessible(true)
    val first = openLink()
    val closing = onOtherThread(Try(first.close()))
    val second = openLink()
    def bufferOf(link: Link) = memory.get(link).asInstanceOf[Option[ByteBuffer]].get
    try s"shared=${bufferOf(first) eq bufferOf(second)} $closing"
    finally Seq(first, second).foreach(_.close())
  }

  /** A thread that ends drops its links, after it has left the JVM. */
  private def abandonLink(): String = {
    val memory = onOtherThread {
      val memory = ByteBuffer.allocateDirect(1 << 16)
      open(memory)
      new WeakReference(memory)
    }
    val deadline = 20.seconds.fromNow
    while (memory.get != null && deadline.hasTimeLeft()) System.gc()
    if (memory.get == null) "freed" else "held"
  }

  /** Asks for an array that is larger than the heap. */
  private def fillTheHeap(): Any = Scope.using(Library.get.newBytes()) { bytes =>
    val chunk = new Array[Byte](1 << 20)
    (0L to Runtime.getRuntime.maxMemory >> 20).foreach(_ => Library.get.appendBytes(bytes, chunk))
    try Library.get.readBytes(bytes, 0, Int.MaxValue).length
    catch { case error: OutOfMemoryError => error }
  }

  private def fitWideRows(spareMebibytes: Int): String = {
    val rows = new WideRows
    spy.limitAddressSpace(spareMebibytes)
    try s"${rows.fit()} rows"
    finally spy.limitAddressSpace(-1)
  }

  private def onOtherThread[T](work: => T): T = {
    val task = new FutureTask[T](() => work)
    new Thread(task).start()
    task.get
  }

  private def exitInFlight(): Nothing = {
    val connected = new CountDownLatch(2)
    def reduceForEver() = new TwoRanks(bundled = true).run { (_, link, _) =>
      connected.countDown()
      DoctorLibrary.get.timeAllReduce(link.handle, 1 << 18, Int.MaxValue)
    }
    new Thread(() => println(reduceForEver())).start()
    connected.await()
    Thread.sleep(50)
    sys.exit(0)
  }
}
