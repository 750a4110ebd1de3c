package firesteel.ml.clustering

import java.util.function.Consumer

/** Lets `BackgroundFit` watch the fit of any estimator. */
private[clustering] trait ReportsProgress {
  def setProgressListener(value: Consumer[FitProgress]): this.type
}
