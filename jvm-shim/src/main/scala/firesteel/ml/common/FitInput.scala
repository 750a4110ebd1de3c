package firesteel.ml.common

import org.apache.spark.SparkContext

import firesteel.jni.Progress
import firesteel.runtime.DistributedRows
import firesteel.runtime.conf.Settings
import firesteel.runtime.load.{RowRules, RowSource}

/** Tells a trainer where it runs, with which settings, and how to read rows that obey its rules. */
private[firesteel] final case class FitInput(context: SparkContext, settings: Settings)(
    val source: RowRules => RowSource
) {

  /** Loads the rows for the time of `use`. See `DistributedRows.using`. */
  def load[T](step: String, rules: => RowRules, listener: Progress => Unit = _ => ())(
      use: DistributedRows => T
  ): T = DistributedRows.using(context, settings, step, listener)(source(rules))(use)
}
