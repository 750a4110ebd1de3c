package firesteel.ml.common

import scala.reflect.{ClassTag, classTag}

import org.apache.spark.ml.param.FiresteelParams
import org.apache.spark.ml.param.Params
import org.apache.spark.ml.util.MLReader

/** Reads an estimator or evaluator with MLlib's reader, and copies its params to Firesteel's class. */
private[ml] final class DropInReader[Stock <: Params: ClassTag, T <: Stock](
    stock: MLReader[Stock],
    make: String => T
) extends MLReader[T] {
  override def load(path: String): T = {
    // MLlib's reader makes whichever class was saved.
    val saved =
      classTag[Stock].runtimeClass.cast(stock.session(sparkSession).load(path)).asInstanceOf[Stock]
    FiresteelParams.copyParams(saved, make(saved.uid))
  }
}
