package firesteel

import org.slf4j.{Logger, LoggerFactory}

/**
 * Runs an algorithm's rounds on Spark. Nothing here knows which algorithm.
 *
 * On the driver, [[runtime.LoadedRows]] loads a data set and [[runtime.Run]] takes a plan to its
 * end, by [[runtime.GangExchange]] or [[runtime.DriverExchange]]. On an executor, a
 * [[runtime.Holding]] owns the rows, and the classes named `...Task` work on them.
 */
package object runtime {
  private[firesteel] val Log: Logger = LoggerFactory.getLogger("firesteel")
}
