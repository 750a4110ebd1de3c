package firesteel

import java.util.jar.JarFile

import scala.collection.mutable

import com.tngtech.archunit.core.domain.JavaClass
import com.tngtech.archunit.core.importer.ClassFileImporter
import com.tngtech.archunit.library.dependencies.{SliceAssignment, SliceIdentifier}
import com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices
import org.scalatest.funsuite.AnyFunSuite

/** Reads the jar's bytecode, and keeps its packages pointing one way. */
class ArchitectureSuite extends AnyFunSuite {

  /** A package may use only those after it. An algorithm's package needs no line of its own. */
  private val Layers = Seq(
    "firesteel.doctor",
    "firesteel.(agent|connect)",
    "firesteel.takeover",
    "firesteel.ml",
    """firesteel.ml.(?!common)\w+""",
    """firesteel.ml.\w+\.\w+""",
    "firesteel.ml.common",
    "firesteel.sql",
    "firesteel.sql.join",
    "firesteel.sql.udf",
    "firesteel.sql.batch",
    "firesteel.sql.nearest",
    "firesteel.runtime",
    "firesteel.runtime.gang",
    "firesteel.runtime.driver",
    "firesteel.runtime.executor",
    "firesteel.runtime.rpc",
    "firesteel.runtime.(load|conf)",
    "firesteel.runtime.failure",
    "firesteel.jni",
    "firesteel",
    "org.apache.spark.(?!ml.param).*",
    "org.apache.spark.ml.param"
  )

  private lazy val classes = {
    val jar = new JarFile(classOf[SparkLine].getProtectionDomain.getCodeSource.getLocation.getPath)
    new ClassFileImporter().withImportOption(!_.contains("/shaded/")).importJar(jar)
  }

  /** Two classes that users name in their settings and commands stand outside of their packages. */
  private def packageOf(one: JavaClass) =
    if (one.getName.startsWith("firesteel.Doctor")) "firesteel.doctor"
    else if (one.getName == "firesteel.Extensions") "firesteel.sql"
    else one.getPackageName

  private def layer(name: String) = {
    assert(Layers.exists(name.matches), s"$name needs its place among the layers")
    Layers.indexWhere(name.matches)
  }

  test("packages use only those below them, and the bridges into Spark nothing of ours") {
    val uses = mutable.Map.empty[(String, String), String]
    classes.forEach(_.getDirectDependenciesFromSelf.forEach { use =>
      val (from, to) = (packageOf(use.getOriginClass), packageOf(use.getTargetClass))
      if (from != to && classes.contain(use.getTargetClass.getName)) uses(from -> to) = use.toString
    })
    assert(uses.contains("firesteel.runtime.gang" -> "firesteel.jni"))
    assert(uses.collect { case ((from, to), use) if layer(from) >= layer(to) => use } == Nil)
  }

  test("no two source files depend on each other, even through others") {
    val files = new SliceAssignment {
      override def getDescription: String = "source files"
      override def getIdentifierOf(one: JavaClass): SliceIdentifier =
        if (!classes.contain(one.getName)) SliceIdentifier.ignore()
        else SliceIdentifier.of(one.getPackageName, one.getSource.get.getFileName.get)
    }
    slices().assignedFrom(files).should().beFreeOfCycles().check(classes)
  }
}
