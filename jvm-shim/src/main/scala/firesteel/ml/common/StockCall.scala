package firesteel.ml.common

import firesteel.runtime.conf.{Settings, Step}

/**
 * Tracks whether a thread is in stock's code, whose methods call one another, as `PCA.fit` calls
 * `computeCovariance`. Once a call is left to stock, the agent leaves it all of that call, so that
 * it gets exactly stock's result.
 */
private[ml] object StockCall {
  private val isRunning = ThreadLocal.withInitial[Boolean](() => false)

  /** Input that Firesteel refuses goes to `stock` too, which can judge it better. */
  def unlessNative[T](step: Step, conf: Map[String, String])(native: Settings => T)(
      stock: => T
  ): T = Fallback.inPlaceOfStock(step, conf)(native).getOrElse(run(stock))

  /** Runs stock's code, and keeps the handlers that use [[handling]] out of it. */
  def run[T](stock: => T): T = {
    val before = isRunning.get
    isRunning.set(true)
    try stock
    finally isRunning.set(before)
  }

  /** Returns `result` for a handler of the agent, or null within [[run]] so that stock's code goes on. */
  def handling[T >: Null](result: => T): T = if (isRunning.get) null else result

  /** Is like [[handling]], but leaves alone a subclass: it has its own ways, or is ours falling back. */
  def handlingExactly[T](stock: AnyRef, stockClass: Class[_])(result: => T): T =
    if (stock.getClass == stockClass && !isRunning.get) result else null.asInstanceOf[T]
}
