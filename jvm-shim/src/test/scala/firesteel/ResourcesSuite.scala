package firesteel

import java.net.JarURLConnection

import scala.io.Source

import org.scalatest.funsuite.AnyFunSuite

class ResourcesSuite extends AnyFunSuite {
  test("a resource outlives the JVM's shared copy of the jar, which a class loader may close") {
    val stream = Resources.open("build.properties")
    try {
      val shared = classOf[Resources].getResource("build.properties").openConnection()
      shared.setUseCaches(true)
      shared.asInstanceOf[JarURLConnection].getJarFile.close()
      assert(Source.fromInputStream(stream, "UTF-8").mkString.contains(SparkLine.version()))
    } finally stream.close()
  }
}
