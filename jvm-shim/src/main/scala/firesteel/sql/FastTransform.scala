package firesteel.sql

import java.util.concurrent.atomic.AtomicLong

import scala.collection.concurrent.TrieMap
import scala.util.control.NonFatal

import org.apache.spark.SPARK_VERSION
import org.apache.spark.firesteelbridge.CoreBridge
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, Subquery}
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.catalyst.trees.TreePattern

import firesteel.Logging.Log
import firesteel.SparkLine
import firesteel.runtime.conf.{Settings, Step}
import firesteel.runtime.rpc.OwnJar
import firesteel.sql.batch.{BatchSearchStrategy, ReadAhead}
import firesteel.sql.udf.{ClusteringUdfs, FeatureUdfs, KMeansUdfs, TreeArguments}

/** This optimizer rule replaces the UDFs that Firesteel knows, and records those that it has to leave. */
private[firesteel] object FastTransform extends Rule[LogicalPlan] {
  private val warned = TrieMap.empty[String, Unit]
  private val count = new AtomicLong

  /** Counts the steps of queries that this process has taken over. */
  def takenOver: Long = count.get

  /** Unlike an extension's rules, this one runs last, and can join a session that is in use. */
  def install(session: SparkSession): Unit = session.experimental.synchronized {
    val methods = session.experimental
    if (!SparkLine.isKnownSpark) warnOnce(byStock(s"Firesteel does not know Spark $SPARK_VERSION"))
    else if (!methods.extraOptimizations.contains(this)) {
      methods.extraStrategies = methods.extraStrategies :+ BatchSearchStrategy
      methods.extraOptimizations = methods.extraOptimizations :+ this
    }
  }

  /** Readies the session for a UDF of Firesteel's own, which an error calls `function`. */
  def prepare(session: SparkSession, function: String): Unit = {
    for (problem <- shipJar(session)) {
      throw new IllegalStateException(s"$function cannot run, because $problem")
    }
    install(session)
  }

  override def apply(plan: LogicalPlan): LogicalPlan =
    // A subquery waits for its whole query, since Spark's rules for it know only Spark's operators.
    if (plan.isInstanceOf[Subquery] || !plan.containsPattern(TreePattern.SCALA_UDF)) plan
    else {
      lazy val all = conf.getAllConfs
      val steps = udfsIn(plan).flatMap(stepOf).distinct.filter { step =>
        val switch = Settings.disabledBy(step, all)
        switch.foreach(key => QueryLog.fallback(step, "Disabled", s"$key is false"))
        switch.isEmpty
      }
      // A query that has none of these UDFs must not fail on a bad setting of ours.
      if (steps.isEmpty) plan else rewriteOrLeave(plan, steps, Settings.from(all))
    }

  private def rewriteOrLeave(
      plan: LogicalPlan,
      steps: Seq[Step],
      settings: Settings
  ): LogicalPlan = {
    def leave(kind: String, reason: String): LogicalPlan = {
      warnOnce(byStock(reason))
      steps.foreach(QueryLog.fallback(_, kind, reason))
      plan
    }
    try shipJar(SparkSession.active).fold(rewrite(plan, steps, settings))(leave("Unavailable", _))
    catch {
      case error @ (NonFatal(_) | _: LinkageError) if !settings.strict =>
        leave("Unexpected", s"Firesteel failed with $error")
    }
  }

  private def rewrite(plan: LogicalPlan, steps: Seq[Step], settings: Settings): LogicalPlan = {
    val byRow = steps
      .map(step => if (step == Step.Predict) ClusteringUdfs.byRow else FeatureUdfs.byRow)
      .reduce(_ orElse _)
    val obstacle = nodesOf(plan).flatMap(ReadAhead.obstacleIn).headOption
    def rewritten(query: LogicalPlan): LogicalPlan = {
      val replaced = query.transform {
        case node if node.children.nonEmpty =>
          node.transformExpressionsDown(byRow).transformExpressionsUp {
            // Partitions are pruned only while this copy of a join's side equals the original.
            case pruning: DynamicPruningSubquery =>
              val keys = pruning.buildKeys.map(_.transformDown(byRow))
              val updated = pruning.withNewPlan(rewritten(pruning.plan))
              TreeArguments.replace[Expression](updated, updated.buildKeys, keys)
            case subquery: SubqueryExpression => subquery.withNewPlan(rewritten(subquery.plan))
          }
      }
      if (obstacle.isEmpty) new ExtractSearches(settings)(replaced) else replaced
    }
    val result = rewritten(plan)
    val slow = nodesOf(result).flatMap(ExtractSearches.reasonsIn).map { reason =>
      val cause = obstacle.fold(reason)(name => s"the query has $name")
      s"Firesteel finds the nearest centres row by row in the JVM, because $cause"
    }
    for (step <- steps) {
      val left = udfsIn(result).filter(stepOf(_).contains(step)).map(whyLeft)
      if (left.isEmpty) count.incrementAndGet()
      record(step, if (step == Step.Predict) left ++ slow else left, settings)
    }
    result
  }

  private def record(step: Step, fallbacks: Seq[String], settings: Settings): Unit =
    if (fallbacks.isEmpty) QueryLog.native(step)
    else {
      val message = fallbacks.distinct.mkString(". ")
      if (settings.strict) warnOnce(message) else Log.info(message)
      QueryLog.fallback(step, "Unsupported", message)
    }

  private def whyLeft(udf: ScalaUDF): String = {
    val owner = udf.function.getClass.getName.takeWhile(_ != '$')
    val what = KMeansUdfs.obstacleIn(udf).getOrElse(s"this form or subclass of $owner")
    byStock(s"Firesteel has no code for $what")
  }

  private def nodesOf(plan: LogicalPlan): Seq[LogicalPlan] =
    plan.collectWithSubqueries { case node => node }

  private def udfsIn(plan: LogicalPlan): Seq[ScalaUDF] =
    nodesOf(plan).flatMap(_.expressions).flatMap(_.collect { case udf: ScalaUDF => udf })

  private def stepOf(udf: ScalaUDF): Option[Step] =
    if (ClusteringUdfs.isOfAnyModel(udf)) Some(Step.Predict)
    else Some(Step.Features).filter(_ => FeatureUdfs.isOfAnyStage(udf))

  private def byStock(reason: String): String = s"Stock MLlib runs transform, because $reason"

  private[sql] def warnOnce(message: String): Unit =
    if (warned.put(message, ()).isEmpty) Log.warn(message)

  /** Returns the problem if the query's tasks cannot get Firesteel's classes. */
  def shipJar(session: SparkSession): Option[String] = {
    // Spark 4 runs the tasks of every query in isolation by default. Spark 3.5 lacks the key,
    // and its first error takes a third of a second to make.
    val isIsolated = CoreBridge.isSessionIsolated || !SPARK_VERSION.startsWith("3.") &&
      conf.getConfString("spark.sql.artifact.isolation.enabled").toBoolean
    OwnJar.shipUnlessIsolated(session.sparkContext, isIsolated)
  }
}
