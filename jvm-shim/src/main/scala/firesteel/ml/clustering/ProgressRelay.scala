package firesteel.ml.clustering

import java.util.function.Consumer

import firesteel.jni.Progress
import firesteel.ml.clustering.kmeans.KMeansTrainer
import firesteel.ml.common.{FitInput, JobDescriptions}
import firesteel.runtime.failure.NoFallback

/** Passes each change in the progress of some runs on to the Spark UI and the user's listener. */
private[clustering] final class ProgressRelay private (
    specs: Seq[ProgressRelay.Runs],
    jobs: JobDescriptions,
    listener: ProgressRelay.Listener
) extends KMeansTrainer.Listener {
  private val runsBefore = specs.scanLeft(0)(_ + _.count)
  private var spec = specs.head
  private var run = 1
  private var last: Option[FitProgress] = None

  override def starting(specIndex: Int, restart: Int): Unit = {
    spec = specs(specIndex)
    run = runsBefore(specIndex) + restart + 1
    jobs.describe(at("seeding", 0, Double.NaN).whichRun)
  }

  override def reached(progress: Progress): Unit = {
    val now = at(progress.phase, progress.iteration, progress.cost)
    // The jobs that follow a load belong to the run, whether or not it has called `starting`.
    if (last.exists(_.phase == "loading") && now.phase != "loading") jobs.describe(now.whichRun)
    val samePhase = last.filter(it => it.run == run && it.phase == now.phase)
    last = Some(now)
    if (!samePhase.exists(_.iteration == now.iteration)) {
      jobs.note(now.toString, isMilestone = samePhase.isEmpty)
      if (listener != null) NoFallback.marking(listener.accept(now))
    }
  }

  def done(iterations: Int, cost: Double): Unit =
    reached(Progress("done", iterations, cost, isDone = true))

  private def at(phase: String, iteration: Int, cost: Double): FitProgress =
    new FitProgress(phase, spec.k, run, runsBefore.last, iteration, spec.maxIter, cost)
}

private[clustering] object ProgressRelay {

  /** This is null if the user has set no listener. */
  type Listener = Consumer[FitProgress]

  /** Stands for `count` runs with the same params. */
  final case class Runs(k: Int, maxIter: Int, count: Int = 1)

  /** Lends `train` a relay, and reports the end unless `train` has done so. */
  def during[T](input: FitInput, algorithm: String, runs: Seq[Runs], listener: Listener)(
      train: ProgressRelay => T
  ): T = JobDescriptions.using(input, algorithm) { jobs =>
    val relay = new ProgressRelay(runs, jobs, listener)
    val outcome = train(relay)
    relay.last.foreach(last => relay.done(last.iteration, last.cost))
    outcome
  }
}
