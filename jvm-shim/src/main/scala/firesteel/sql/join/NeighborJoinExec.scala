package firesteel.sql.join

import org.apache.spark.firesteelbridge.UnrepeatableRDD
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.execution._
import org.apache.spark.sql.execution.adaptive.{
  AdaptiveSparkPlanHelper,
  AQEShuffleReadExec,
  QueryStageExec
}
import org.apache.spark.sql.execution.columnar.InMemoryTableScanExec
import org.apache.spark.sql.execution.datasources.v2.BatchScanExec
import org.apache.spark.sql.execution.exchange.{Exchange, ReusedExchangeExec}
import org.apache.spark.sql.execution.metric.{SQLMetric, SQLMetrics}

import firesteel.Logging.Log
import firesteel.runtime.StepLog
import firesteel.runtime.conf.{Settings, Step}

/**
 * Runs a [[NeighborJoin]]. The first child has the left rows. The second has [[RightRow]]s, unless the
 * left side is joined with itself by `ownId`.
 *
 * @param kept are the left columns that the output starts with
 * @param added are the others: a tag's columns, and then the score if `hasScore`
 * @param names are what errors call the left and the right vectors
 */
private[sql] final case class NeighborJoinExec(
    spec: JoinSpec,
    vector: Attribute,
    ownId: Option[Attribute],
    kept: Seq[Attribute],
    added: Seq[Attribute],
    hasScore: Boolean,
    names: (String, String),
    children: Seq[SparkPlan]
) extends SparkPlan {
  override def output: Seq[Attribute] = kept ++ added
  override def producedAttributes: AttributeSet = AttributeSet(added)

  override lazy val metrics: Map[String, SQLMetric] = Map(
    "numOutputRows" -> "number of output rows",
    "numPairs" -> "pairs of vectors compared",
    "numCells" -> "cells",
    "numProbes" -> "cells that a row probes",
    "recall" -> "recall of the sample, in thousandths"
  ).map { case (key, name) => key -> SQLMetrics.createMetric(sparkContext, name) }

  /** Planning it runs jobs, so every action on the query takes the same one. */
  @transient private lazy val joined: RDD[InternalRow] = {
    val (all, columns) = (conf.getAllConfs, children.head.output)
    def bound(column: Attribute) =
      BoundReference(columns.indexWhere(_.exprId == column.exprId), column.dataType, true)
    val sides = children.map { child =>
      Side(rowsOf(child), child.output.length, isCheap(child))
    }
    val tags = Tags((if (hasScore) added.init else added).map(_.dataType))
    val rightType = children.lift(1).fold(vector)(_.output(RightRow.Vector)).dataType
    val join = JoinTasks(
      spec,
      Features(names._1, vector.dataType, bound(vector).ordinal),
      Features(names._2, rightType, RightRow.Vector),
      tags,
      ownId.map(bound),
      Settings.from(all),
      isNative = Settings.disabledBy(Step.Neighbors, all).isEmpty,
      blockBytes = 0
    )
    val layout = Output(kept.map(bound), tags, hasScore)
    val (rows, route) =
      new JoinRunner(sides.head, sides.lift(1), join, layout, metrics("numPairs")).run()
    report(route)
    val count = metrics("numOutputRows")
    rows.map[InternalRow] { row =>
      count += 1
      row
    }
  }

  override protected def doExecute(): RDD[InternalRow] = joined

  private def report(route: Option[Route]): Unit = {
    val probes = route.collect { case it: Probes => it }
    val figures = route.map("numCells" -> _.cells.count).toList ++
      probes.map("numProbes" -> _.count) :+ ("recall" -> probes.fold(1000)(it =>
        (1000 * it.recall).toInt
      ))
    for ((key, value) <- figures) metrics(key).set(value.toLong)
    val execution = sparkContext.getLocalProperty(SQLExecution.EXECUTION_ID_KEY)
    SQLMetrics.postDriverMetricUpdates(sparkContext, execution, figures.map(it => metrics(it._1)))
    val message = probes.fold("The join is exact") { it =>
      s"The join probes ${it.count} of ${it.cells.count} cells, which gave a sample a recall of " +
        (1000 * it.recall).toInt / 1000.0
    }
    if (spec.recall < 1) Log.info(message)
    StepLog.native(Step.Neighbors, time = None, message)
  }

  private def rowsOf(child: SparkPlan): RDD[UnsafeRow] = {
    val rows = child.execute().asInstanceOf[RDD[UnsafeRow]]
    val plans = NeighborJoinExec.plansIn(child)
    val causes = plans
      .flatMap(_.expressions)
      .flatMap(_.collect {
        case it if !it.deterministic && it.children.forall(_.deterministic) => it
      })
    val isByPosition = causes.forall {
      case _: MonotonicallyIncreasingID | _: SparkPartitionID | _: ExpressionWithRandomSeed => true
      case other => other.isInstanceOf[InputFileName]
    }
    val choosesByPosition = plans.exists {
      case _: LimitExec | _: SampleExec => true
      case _ => false
    }
    if (causes.isEmpty && !choosesByPosition) rows else new UnrepeatableRDD(rows, isByPosition)
  }

  /** Tells whether `plan` only reads what is stored, and computes little from it. */
  private def isCheap(plan: SparkPlan): Boolean = plan match {
    case _: QueryStageExec | _: AQEShuffleReadExec | _: Exchange | _: ReusedExchangeExec => true
    case _: FileSourceScanExec | _: BatchScanExec | _: InMemoryTableScanExec => true
    case _: LocalTableScanExec | _: RangeExec => true
    case _: WholeStageCodegenExec | _: InputAdapter | _: ColumnarToRowExec | _: UnionExec |
        _: ProjectExec | _: FilterExec =>
      plan.children.forall(isCheap) &&
      plan.expressions.forall(it =>
        it.deterministic && !it.exists(_.isInstanceOf[UserDefinedExpression])
      )
    case _ => false
  }

  override def nodeName: String = "FiresteelJoin"
  override protected def stringArgs: Iterator[Any] = Iterator(spec.toString, vector)
  override protected def withNewChildrenInternal(changed: IndexedSeq[SparkPlan]): SparkPlan =
    copy(children = changed)
}

private object NeighborJoinExec {
  private object Plans extends AdaptiveSparkPlanHelper

  /** Includes the plans behind caches, which Spark runs again for a lost block. */
  private def plansIn(plan: SparkPlan): Seq[SparkPlan] = Plans.flatMap(plan) {
    case cache: InMemoryTableScanExec => plansIn(cache.relation.cachedPlan)
    case other => Seq(other)
  }
}
