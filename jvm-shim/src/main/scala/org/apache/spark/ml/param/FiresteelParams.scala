package org.apache.spark.ml.param

import org.apache.spark.ml.util.{DefaultParamsReader, DefaultParamsWriter, MLReader, MLWriter}

/** Reaches the defaults of params and their files, which are private. It is not public API. */
object FiresteelParams {

  def writer(stage: Params): MLWriter = new DefaultParamsWriter(stage)

  /** Makes the class that was saved, by its constructor that takes a uid. */
  def reader: MLReader[Params] = new DefaultParamsReader[Params]

  /** Copies params as the protected `copyValues` does, so that defaults stay defaults. */
  def copyParams[T <: Params](from: Params, to: T): T = {
    for (own <- from.params if to.hasParam(own.name)) {
      val param = to.getParam(own.name)
      from.getDefault(own).foreach(to.defaultParamMap.put(param, _))
      from.get(own).foreach(to.set(param, _))
    }
    to
  }
}
