package firesteel.jni

import java.io.IOException
import java.nio.file.{Files, Path, Paths}
import java.util.Locale

import scala.collection.mutable

/**
 * Loads the native library that the jar carries.
 *
 * Each class loader unpacks a copy of its own into a new private directory. So processes share
 * nothing, no file is ever stale, and the JVM's rule of one class loader per library file holds.
 */
private[firesteel] object NativeLoader {
  private val Library: String = "libfiresteel.so"

  @volatile private var loaded: Option[Path] = None

  def isLoaded: Boolean = loaded.nonEmpty

  /**
   * Loads the library once, and returns the directory of the bundled UCX.
   *
   * A failure throws [[NativeUnavailableException]] and is not remembered, since a full disk may have
   * room at the next fit.
   */
  def load(): Path = synchronized {
    if (loaded.isEmpty) loaded = Some(loadFromFirstPlace(NativeBundle(platform)))
    loaded.get.resolve("ucx")
  }

  private def platform: String = {
    val system = System.getProperty("os.name").toLowerCase(Locale.ROOT).replace(" ", "")
    val processor = System.getProperty("os.arch")
    s"$system-${if (processor == "amd64") "x86_64" else processor}"
  }

  /** The cluster manager's directories come first, since it empties them after a killed JVM. */
  private def places: List[String] = {
    val managed = List("LOCAL_DIRS", "SPARK_EXECUTOR_DIRS", "SPARK_LOCAL_DIRS")
      .flatMap(sys.env.get)
      .flatMap(_.split("[,:]"))
    val general = List("java.io.tmpdir", "user.dir", "user.home").flatMap(sys.props.get)
    (managed ++ general).filter(_.nonEmpty).distinct
  }

  private def loadFromFirstPlace(bundle: NativeBundle): Path = {
    val tried = mutable.Buffer.empty[String]
    val copies = places.iterator.flatMap { place =>
      try Some(loadFrom(bundle, place))
      catch {
        case problem @ (_: IOException | _: UnsatisfiedLinkError) =>
          tried += s"$place ($problem)"
          None
      }
    }
    if (copies.hasNext) copies.next()
    else
      throw new NativeUnavailableException(
        s"the native library could not be loaded from any directory: ${tried.mkString("; ")}"
      )
  }

  private def loadFrom(bundle: NativeBundle, place: String): Path = {
    val directory = Files.createTempDirectory(Paths.get(place).toAbsolutePath, "firesteel-")
    var isLoaded = false
    try {
      bundle.unpack(directory)
      System.load(directory.resolve(Library).toString)
      isLoaded = true
    } finally {
      // UCX and its modules are loaded later, so a good copy stays until the JVM ends.
      val paths = directory +: bundle.paths.map(directory.resolve)
      if (isLoaded) paths.foreach(_.toFile.deleteOnExit())
      else paths.reverse.foreach(_.toFile.delete())
    }
    directory
  }
}
