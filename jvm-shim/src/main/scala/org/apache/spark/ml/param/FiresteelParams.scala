package org.apache.spark.ml.param

/** Reaches the defaults of params, which are private. It is not public API. */
object FiresteelParams {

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
