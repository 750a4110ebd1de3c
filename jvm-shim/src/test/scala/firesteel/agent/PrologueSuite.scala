package firesteel.agent

import java.util.Collections

import org.apache.commons.io.IOUtils
import org.scalatest.funsuite.AnyFunSuite

class PrologueSuite extends AnyFunSuite {
  private val code = IOUtils.toByteArray(getClass.getResource("Original.class"))
  private val owner = classOf[Original].getName
  private val handler = "firesteel.agent.Handler"

  test("two methods of a class get their arguments and a field, and return numbers and objects") {
    val once =
      Prologue.insert(code, "scale(JD)D", handler, owner, Collections.singletonList("factor"))
    val twice =
      Prologue.insert(once, "name()Ljava/lang/String;", handler, owner, Collections.emptyList())
    val names = Set(classOf[Original].getName, handler, s"$handler$$")
    val loader = new ClassLoader(getClass.getClassLoader) {
      override def loadClass(name: String, resolve: Boolean): Class[_] =
        if (!names(name)) super.loadClass(name, resolve)
        else {
          val own = IOUtils.toByteArray(getResource(name.replace('.', '/') + ".class"))
          val bytes = if (name == classOf[Original].getName) twice else own
          Option[Class[_]](findLoadedClass(name))
            .getOrElse(defineClass(name, bytes, 0, bytes.length))
        }
    }
    val rewritten = loader.loadClass(classOf[Original].getName).getConstructor().newInstance()
    val methods = rewritten.asInstanceOf[Methods]
    assert((methods.scale(1, 0.5), methods.scale(-1, 0.5), methods.name()) == ((4.5, -0.5, "ours")))
  }

  test("a class that lacks the method or a field is refused") {
    for ((signature, field) <- Seq("scale(ID)D" -> "factor", "scale(JD)D" -> "absent")) {
      intercept[IllegalStateException] {
        Prologue.insert(code, signature, handler, owner, Collections.singletonList(field))
      }
    }
  }
}

trait Methods {
  def scale(whole: Long, part: Double): Double
  def name(): String
}

class Original extends Methods {
  val factor = 3
  override def scale(whole: Long, part: Double): Double = whole + part
  override def name(): String = "stock"
}

object Handler {
  def scale(original: Original, whole: Long, part: Double, factor: Int): java.lang.Double =
    if (whole < 0) null else factor * (whole + part)

  def name(original: Original): String = "ours"
}
