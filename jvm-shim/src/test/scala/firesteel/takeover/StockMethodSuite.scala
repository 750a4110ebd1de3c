package firesteel.takeover

import java.lang.invoke.MethodType
import java.lang.reflect.Modifier

import scala.io.Source

import org.apache.spark.SPARK_VERSION
import org.apache.spark.ml.{Estimator, Transformer}
import org.apache.spark.ml.evaluation.Evaluator
import org.scalatest.funsuite.AnyFunSuite

/** The table names classes as text, so no compiler checks it. */
class StockMethodSuite extends AnyFunSuite {
  private val present =
    StockMethod.values.filter(_ != StockMethod.NEAREST_BY || SPARK_VERSION >= "4.2")

  for (method <- present) test(s"$method is in this Spark, and has its handler") {
    val owner = Class.forName(method.owner)
    val (name, descriptor) = method.signature.span(_ != '(')
    val types = MethodType.fromMethodDescriptorString(descriptor, getClass.getClassLoader)
    assert(
      owner.getDeclaredMethod(name, types.parameterArray: _*).getReturnType == types.returnType
    )

    val fields = method.fields.toArray.toList.map(it => owner.getDeclaredField(s"$it").getType)
    val receiver = Class.forName(method.receiver)
    assert(receiver.isAssignableFrom(owner))
    val parameters: List[Class[_]] = receiver :: types.parameterArray.toList ::: fields
    val handler = Class.forName(method.handler).getMethod(name, parameters: _*)
    assert(Modifier.isStatic(handler.getModifiers))
    val isVoid = types.returnType == Void.TYPE
    assert(
      handler.getReturnType == (if (isVoid) classOf[java.lang.Boolean] else types.wrap.returnType)
    )
  }

  test("Spark Connect finds a subclass for each class that the table gives one") {
    val standIns = for {
      owner <- StockMethod.values.map(_.owner).distinct.toList
      standIn <- Option(StockMethod.connectClassFor(owner).orElse(null))
    } yield {
      assert(Class.forName(standIn).getSuperclass.getName == owner)
      standIn
    }
    assert(standIns.nonEmpty && !StockMethod.connectClassFor("org.example.KMeans").isPresent)
    if (!SPARK_VERSION.startsWith("3.")) {
      val jar = classOf[StockMethod].getProtectionDomain.getCodeSource.getLocation
      for (service <- Seq(classOf[Estimator[_]], classOf[Evaluator], classOf[Transformer])) {
        val listed = Source.fromURL(s"jar:$jar!/META-INF/services/${service.getName}").getLines()
        val expected = standIns.filter(name => service.isAssignableFrom(Class.forName(name)))
        assert(listed.toSet == expected.toSet)
      }
    }
  }
}
