package firesteel

import org.apache.spark.sql.SparkSessionExtensions

import firesteel.sql.{FastTransform, NearestByTakeover}

/**
 * Makes `NEAREST BY` and the `transform` of a loaded model fast in a job that does not use the agent.
 * Name it in `spark.sql.extensions`.
 */
final class Extensions extends (SparkSessionExtensions => Unit) with NeedsItsSpark {

  override def apply(extensions: SparkSessionExtensions): Unit = {
    // An extension's own optimizer rule would run before columns are pruned, which is too early. So
    // this uses a check, which runs before any rule, to install ours as the last.
    extensions.injectCheckRule(session => _ => FastTransform.install(session))
    extensions.injectPlanNormalizationRule(new NearestByTakeover.Normalization(_))
  }
}
