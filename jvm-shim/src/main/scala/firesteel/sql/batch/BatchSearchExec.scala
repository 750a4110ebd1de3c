package firesteel.sql.batch

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.logical.{
  Filter,
  LogicalPlan,
  Project,
  Statistics,
  UnaryNode
}
import org.apache.spark.sql.catalyst.plans.physical.Partitioning
import org.apache.spark.sql.execution.{ProjectExec, SparkPlan, SparkStrategy, UnaryExecNode}
import org.apache.spark.sql.execution.metric.{SQLMetric, SQLMetrics}

import firesteel.runtime.conf.Settings

/**
 * Runs `search` on the first column of `child`, which has the features or a [[Caught]] of them. The
 * last column of `child` is null, and `result` takes its place, so that no row is copied twice.
 */
private[sql] final case class BatchSearch(
    result: Attribute,
    search: Search,
    settings: Settings,
    child: LogicalPlan
) extends UnaryNode {
  override def output: Seq[Attribute] = child.output.init :+ result
  override def producedAttributes: AttributeSet = AttributeSet(result)

  /** The columns go by position, so none may be pruned. */
  override lazy val references: AttributeSet = child.outputSet

  // Spark chooses joins and drops limits by these, and must choose as it would without this node.
  override def stats: Statistics = child.stats
  override def maxRows: Option[Long] = child.maxRows
  override def maxRowsPerPartition: Option[Long] = child.maxRowsPerPartition

  override def nodeName: String = search.name
  override protected def stringArgs: Iterator[Any] = Iterator(result, search)
  override protected def withNewChildInternal(newChild: LogicalPlan): BatchSearch =
    copy(child = newChild)
}

/** Runs [[BatchSearch]]. It takes and gives `UnsafeRow`s, as Spark's aggregates and shuffles assume. */
private[sql] final case class BatchSearchExec(
    result: Attribute,
    search: Search,
    settings: Settings,
    child: SparkPlan
) extends UnaryExecNode {
  override def output: Seq[Attribute] = child.output.init :+ result
  override def producedAttributes: AttributeSet = AttributeSet(result)
  override def outputPartitioning: Partitioning = child.outputPartitioning
  override def outputOrdering: Seq[SortOrder] = child.outputOrdering

  override lazy val metrics: Map[String, SQLMetric] = Map(
    "numOutputRows" -> SQLMetrics.createMetric(sparkContext, "number of output rows"),
    "numNativeRows" -> SQLMetrics.createMetric(sparkContext, "rows searched natively")
  )

  override protected def doExecute(): RDD[InternalRow] = {
    // The closure uses only local values, so that the tasks do not carry this plan.
    val (all, native) = (metrics("numOutputRows"), metrics("numNativeRows"))
    val (search, settings, first) = (this.search, this.settings, child.output.head.dataType)
    val caughtType = Caught.valueTypeOf(first)
    child.execute().mapPartitions[InternalRow] { rows =>
      val task = new TaskSearch(search, caughtType.getOrElse(first), caughtType.nonEmpty, settings)
      task.run(rows) { (read, found) =>
        all += read.toLong
        native += found.toLong
      }
    }
  }

  override def nodeName: String = search.name
  override protected def stringArgs: Iterator[Any] = Iterator(result, search)
  override protected def withNewChildInternal(newChild: SparkPlan): BatchSearchExec =
    copy(child = newChild)
}

private[sql] object BatchSearchStrategy extends SparkStrategy {
  override def apply(plan: LogicalPlan): Seq[SparkPlan] = plan match {
    case BatchSearch(result, search, settings, child) =>
      val columns = child.output.map(InOnePiece.wrap)
      val input =
        if (columns == child.output || !isScan(child)) planLater(child)
        else ProjectExec(columns, planLater(child))
      Seq(BatchSearchExec(result, search, settings, input))
    case _ => Nil
  }

  /** Only the values of a scan can come straight from column batches. */
  private def isScan(plan: LogicalPlan): Boolean = plan match {
    case _: Project | _: Filter => isScan(plan.children.head)
    case _ => plan.children.isEmpty && plan.nodeName.endsWith("Relation")
  }
}
