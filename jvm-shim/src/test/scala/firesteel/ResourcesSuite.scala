package firesteel

import java.net.URLClassLoader

import scala.io.Source

import org.scalatest.funsuite.AnyFunSuite

class ResourcesSuite extends AnyFunSuite {
  test("a resource stays readable when another class loader of the jar is closed") {
    val jar = classOf[Resources].getProtectionDomain.getCodeSource.getLocation
    assert(jar.getPath.endsWith(".jar"))
    val stream = Resources.open("build.properties")
    try {
      val other = new URLClassLoader(Array(jar), null)
      other.getResourceAsStream("firesteel/build.properties").close()
      other.close()
      assert(Source.fromInputStream(stream, "UTF-8").mkString.contains(SparkLine.version()))
    } finally stream.close()
  }
}
