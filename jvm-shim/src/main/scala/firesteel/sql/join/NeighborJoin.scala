package firesteel.sql.join

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.optimizer.ColumnPruning
import org.apache.spark.sql.catalyst.plans.logical.{Filter, LogicalPlan, Project}
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.execution.{FilterExec, ProjectExec, SparkPlan, SparkStrategy}
import org.apache.spark.sql.types.StringType

import firesteel.sql.batch.InOnePiece

/**
 * Joins two children by their vectors, or one child with itself. Spark's optimizer prunes its columns,
 * and moves nothing else through it.
 *
 * @param keys are the left vector, and then the right vector or, with one child, the id
 * @param tieBreakers are the right columns that decide among ties, even if the query drops them
 * @param result follows the children's columns. It is the distance or, with one child, the least id.
 */
private[firesteel] final case class NeighborJoin(
    spec: JoinSpec,
    keys: Seq[Expression],
    tieBreakers: Seq[Attribute],
    result: Option[Attribute],
    children: Seq[LogicalPlan]
) extends LogicalPlan {
  def rightOutput: Seq[Attribute] =
    children.tail.flatMap(_.output).map(it => it.withNullability(it.nullable || spec.keepsLeft))

  override def output: Seq[Attribute] = children.head.output ++ rightOutput ++ result
  override def producedAttributes: AttributeSet = AttributeSet(result.toList)

  override def nodeName: String = "FiresteelJoin"
  override protected def stringArgs: Iterator[Any] = Iterator(spec.toString, keys)
  override protected def withNewChildrenInternal(changed: IndexedSeq[LogicalPlan]): LogicalPlan =
    copy(children = changed)
}

/** Plans the joins. */
private[firesteel] object JoinPlanning {
  def install(session: SparkSession): Unit = session.experimental.synchronized {
    val methods = session.experimental
    if (!methods.extraStrategies.contains(Strategy)) {
      methods.extraStrategies = methods.extraStrategies :+ Strategy
      methods.extraOptimizations = PruneTieBreakers +: methods.extraOptimizations
    }
  }

  /** Matches a join with the projection above it, and the condition between them if there is one. */
  private object Projected {
    def unapply(plan: LogicalPlan): Option[(Project, Option[Expression], NeighborJoin)] =
      plan match {
        case project @ Project(_, join: NeighborJoin) => Some((project, None, join))
        case project @ Project(_, Filter(test, join: NeighborJoin)) =>
          Some((project, Some(test), join))
        case _ => None
      }
  }

  private def usedBy(project: Project, test: Option[Expression]): AttributeSet =
    project.references ++ AttributeSet(test.toList)

  /** Rows that only later columns tell apart look alike to a query that does not use those. */
  private object PruneTieBreakers extends Rule[LogicalPlan] {
    override def apply(plan: LogicalPlan): LogicalPlan = {
      val pruned = plan.transform { case Projected(project, test, join) =>
        val count = join.tieBreakers.lastIndexWhere(usedBy(project, test).contains) + 1
        val first = join.tieBreakers.take(count)
        val shorter = if (first.forall(isToldApart)) join.copy(tieBreakers = first) else join
        Project(project.projectList, test.fold[LogicalPlan](shorter)(Filter(_, shorter)))
      }
      if (pruned.fastEquals(plan)) plan else ColumnPruning(pruned)
    }

    /** Sorting does not tell maps apart, nor all strings that have a collation. */
    private def isToldApart(column: Attribute): Boolean = column.dataType match {
      case text: StringType => text == StringType
      case other => RowOrdering.isOrderable(other)
    }
  }

  private object Strategy extends SparkStrategy {
    override def apply(plan: LogicalPlan): Seq[SparkPlan] = plan match {
      case Projected(project, test, join) =>
        val operator = planned(join, usedBy(project, test))
        Seq(ProjectExec(project.projectList, test.fold(operator)(FilterExec(_, operator))))
      case join: NeighborJoin => Seq(planned(join, join.outputSet))
      case _ => Nil
    }

    private def planned(join: NeighborJoin, used: AttributeSet): SparkPlan = {
      val (left, right) = (join.children.head, join.children.lift(1))
      val kept = left.output.filter(used.contains)
      val keys = (if (right.isEmpty) join.keys else join.keys.take(1)).map {
        case column: Attribute => column
        case other => named(InOnePiece.of(other))
      }
      val columns =
        (kept ++ keys).groupBy(_.exprId).values.map(_.head).toList.sortBy(_.exprId.id).map {
          case column: Attribute => InOnePiece.wrap(column)
          case other => other
        }
      val tag = join.rightOutput.filter((used ++ AttributeSet(join.tieBreakers)).contains)
      val rightRows = right.map { child =>
        val fields = RightRow.of(InOnePiece.of(join.keys(1)), tag.map(InOnePiece.of))
        ProjectExec(fields.map(named), planLater(child))
      }
      def name(key: Expression) =
        Some(key).collect { case it: Attribute => it.name }.getOrElse(key.sql)
      NeighborJoinExec(
        join.spec,
        keys.head.toAttribute,
        keys.lift(1).map(_.toAttribute),
        kept,
        tag ++ join.result,
        hasScore = right.nonEmpty && join.result.nonEmpty,
        (name(join.keys.head), name(join.keys(join.children.length - 1))),
        ProjectExec(columns, planLater(left)) :: rightRows.toList
      )
    }

    private def named(value: Expression): NamedExpression = Alias(value, "key")()
  }
}
