package firesteel

import org.apache.spark.sql.SparkSessionExtensions

import firesteel.sql.FastTransform

/**
 * Makes `KMeansModel.transform` fast in a job that only loads models and does not use the agent. Name
 * it in `spark.sql.extensions`.
 */
final class Extensions extends (SparkSessionExtensions => Unit) with NeedsItsSpark {

  // An extension's own optimizer rule would run before columns are pruned, which is too early. So
  // this uses a check, which runs before any rule, to install ours as the last.
  override def apply(extensions: SparkSessionExtensions): Unit =
    extensions.injectCheckRule(session => _ => FastTransform.install(session))
}
