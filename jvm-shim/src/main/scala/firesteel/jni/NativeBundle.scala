package firesteel.jni

import java.io.InputStream
import java.nio.file.{Files, Path, Paths}
import java.security.{DigestInputStream, MessageDigest}

import scala.io.Source

import firesteel.Resources

/** Unpacks the native files that the jar holds for one platform, as its `MANIFEST` lists them. */
private[jni] final case class NativeBundle(platform: String) {
  private val digests: List[(String, String)] = {
    val missing = s"this jar has no native library for $platform"
    reading("MANIFEST", missing)(Source.fromInputStream(_, "UTF-8").getLines().toList).map {
      case NativeBundle.Entry(digest, name) => name -> digest
      case line => throw new NativeUnavailableException(damaged(s"MANIFEST has the line '$line'"))
    }
  }

  /** These are the relative paths of all files and directories, with parents before their children. */
  val paths: List[Path] = digests.flatMap { case (name, _) =>
    val path = Paths.get(name)
    (1 to path.getNameCount).map(path.subpath(0, _))
  }.distinct

  /** Copies the files into an empty directory, checking each against its digest. */
  def unpack(directory: Path): Unit = digests.foreach { case (name, expected) =>
    val target = directory.resolve(name)
    Files.createDirectories(target.getParent)
    val sha256 = MessageDigest.getInstance("SHA-256")
    reading(name, damaged(s"$name is missing")) { stream =>
      Files.copy(new DigestInputStream(stream, sha256), target)
    }
    if (sha256.digest().map(byte => f"$byte%02x").mkString != expected) {
      throw new NativeUnavailableException(damaged(s"$name does not match its checksum"))
    }
  }

  private def reading[T](name: String, missing: String)(read: InputStream => T): T = {
    val stream = Option(Resources.open(s"native/$platform/$name"))
      .getOrElse(throw new NativeUnavailableException(missing))
    try read(stream)
    finally stream.close()
  }

  private def damaged(problem: String): String = s"the Firesteel jar is damaged: $problem"
}

private object NativeBundle {
  private val Entry: scala.util.matching.Regex = """([0-9a-f]{64}) +(\S+)""".r
}
