package firesteel.sql

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate.AggregateExpression
import org.apache.spark.sql.catalyst.planning.ScanOperation
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.catalyst.trees.TreeNodeTag
import org.apache.spark.sql.execution.WholeStageCodegenExec
import org.apache.spark.sql.internal.SQLConf

import firesteel.runtime.conf.Settings
import firesteel.sql.batch.{BatchSearch, Caught, Packed, ReadAhead, Rethrown, Unpacked}
import firesteel.sql.udf.FastUdf

/**
 * Rewrites each `call(features)` that has a search to `coalesce(result, call(features))`, where the
 * result comes from a [[BatchSearch]] below. A call that is left where it is keeps its search.
 */
private[sql] final class ExtractSearches(settings: Settings) {
  import ExtractSearches._

  def apply(plan: LogicalPlan): LogicalPlan =
    if (endsInRepartition(plan)) plan.mapChildren(apply)
    else
      extractAll(withScansMerged(plan)).transform { case LocalLimit(rows, child) =>
        LocalLimit(rows, readingAtMost(rows, child))
      }

  /** Repeats a limit below the operators, which would otherwise read on to fill their batches. */
  private def readingAtMost(rows: Expression, plan: LogicalPlan): LogicalPlan = plan match {
    case _: Project => plan.mapChildren(readingAtMost(rows, _))
    case operator: BatchSearch if !operator.child.isInstanceOf[LocalLimit] =>
      operator.mapChildren(LocalLimit(rows, _))
    case _ => plan
  }

  /**
   * The planner merges the projections and filters above a scan, which decides what the scan prunes
   * and which values are ever computed. It cannot do so across an operator, so this does it first.
   */
  private def withScansMerged(plan: LogicalPlan): LogicalPlan = plan match {
    case ScanOperation(columns, later, first, scan: LeafNode)
        if scan.nodeName.endsWith("Relation") && hasCall(columns ++ later ++ first) =>
      val conditions = first.reduceOption(And).toList ++ later
      Project(columns, conditions.foldLeft[LogicalPlan](scan)((child, it) => Filter(it, child)))
    case _ => plan.mapChildren(withScansMerged)
  }

  private def extractAll(plan: LogicalPlan): LogicalPlan = plan match {
    // Spark plans a limit of sorted rows correctly only if nothing but a projection is between them.
    case LocalLimit(_, project @ Project(_, sort: Sort)) if sort.global =>
      plan.withNewChildren(Seq(project.mapChildren(extractAll)))
    case _ =>
      val (tooWide, extracted) = extract(plan).toList.partition(endsCodegen(plan, _))
      if (tooWide.nonEmpty) plan.setTagValue(TooWide, ())
      extracted.headOption.fold(plan.mapChildren(extractAll))(extractAll)
  }

  private def extract(node: LogicalPlan): Option[LogicalPlan] = node match {
    case Project(columns, filter: Filter) =>
      fromFilter(columns, filter).orElse(fromProject(columns, filter))
    case Project(columns, child) => fromProject(columns, child)
    case filter: Filter => fromFilter(filter.output, filter)
    case generate: Generate => fromGenerate(generate)
    case aggregate: Aggregate => fromAggregate(aggregate)
    case python: BaseEvalPython => fromPython(python)
    case _ => None
  }

  private def fromProject(columns: Seq[NamedExpression], child: LogicalPlan): Option[LogicalPlan] =
    firstIn(columns, child).map { moved =>
      val rewritten = columns.map(moved.rewrite)
      Project(rewritten, moved.operatorFor(rewritten))
    }

  /** The columns share the condition's result, since Spark copies a column into a filter on it. */
  private def fromFilter(columns: Seq[NamedExpression], filter: Filter): Option[LogicalPlan] =
    // Moving any part of a random condition would change which rows get which numbers.
    if (!filter.condition.deterministic || !hasCall(filter.expressions)) None
    else {
      val ReadAhead.Conditions(below, above) = ReadAhead.split(filter, movableIn(_).nonEmpty)
      val child = below.reduceOption(And).fold(filter.child)(Filter(_, filter.child))
      firstIn(above.take(1), child).map { moved =>
        val (rewritten, condition) = (columns.map(moved.rewrite), moved.rewrite(above.reduce(And)))
        Project(rewritten, Filter(condition, moved.operatorFor(rewritten :+ condition)))
      }
    }

  private def fromGenerate(generate: Generate): Option[LogicalPlan] =
    firstIn(Seq(generate.generator), generate.child).map { moved =>
      val (generator, kept) = (moved.rewrite(generate.generator), generate.requiredChildOutput)
      val child = moved.operatorFor(generator +: kept)
      val dropped =
        child.output.indices.filterNot(at => kept.exists(_.semanticEquals(child.output(at))))
      Project(generate.output, generate.copy(generator, dropped).withNewChildren(Seq(child)))
    }

  /** Only the arguments of aggregate functions are computed for each of the child's rows. */
  private def fromAggregate(aggregate: Aggregate): Option[LogicalPlan] = {
    val functions = aggregate.expressions.flatMap(_.collect { case it: AggregateExpression => it })
    firstIn(functions, aggregate.child).map { moved =>
      val rewritten = aggregate.transformExpressionsUp { case function: AggregateExpression =>
        moved.rewrite(function)
      }
      rewritten.withNewChildren(Seq(moved.operatorFor(rewritten.expressions)))
    }
  }

  private def fromPython(python: BaseEvalPython): Option[LogicalPlan] =
    firstIn(python.udfs, python.child).map { moved =>
      val rewritten = python.mapExpressions(moved.rewrite)
      val child = moved.operatorFor(rewritten.expressions ++ python.child.output)
      Project(python.output, rewritten.withNewChildren(Seq(child)))
    }

  private def firstIn(expressions: Seq[Expression], child: LogicalPlan): Option[Moved] =
    expressions.flatMap(movableIn).headOption.map(new Moved(_, child))

  /** Moves one call, and all that equal it, into an operator above `child`. */
  private final class Moved(call: FastUdf, child: LogicalPlan) {
    private val deferred = ReadAhead.deferredColumns(child)
    private val result = AttributeReference("result", call.dataType)()
    private val source = call.child
    private val features = buffered(source)

    def rewrite[E <: Expression](expression: E): E = {
      val rewritten = expression.transformDown {
        case same: FastUdf if same.search == call.search && same.child.semanticEquals(source) =>
          Coalesce(Seq(result, same.copy(search = None)))
        case same if !source.isInstanceOf[Attribute] && same.semanticEquals(source) =>
          Rethrown(features.toAttribute, source.nullable)
      }
      rewritten.asInstanceOf[E]
    }

    /** The operator buffers only the columns that `users` need. */
    def operatorFor(users: Seq[Expression]): LogicalPlan = {
      val needed = AttributeSet(users.flatMap(_.references))
      val columns = child.output.filter(needed.contains).distinct
      val blank = Alias(Literal(null, result.dataType), "blank")()
      def projection(inputs: Seq[NamedExpression]) =
        features +: inputs.filterNot(_ eq features) :+ blank
      val plain = columns.map(it => if (it.semanticEquals(source)) features else buffered(it))
      val mustPack = isTooWide(projection(plain)) && !isTooWide(columns)
      val inputs = plain.map {
        case caught: Alias if mustPack && (caught ne features) =>
          Alias(Packed(caught.child), caught.name)()
        case input => input
      }
      val operator =
        BatchSearch(result, call.search.get, settings, Project(projection(inputs), child))
      val restored = columns.zip(inputs).map {
        case (column, input: Alias) =>
          val caught = input.child match {
            case Packed(struct) => Unpacked(input.toAttribute, struct.dataType)
            case _ => input.toAttribute
          }
          val value = Rethrown(caught, column.nullable)
          Alias(value, column.name)(column.exprId, column.qualifier, Some(column.metadata))
        case (column, _) => column
      }
      val added = Seq(features.toAttribute, result).filter((needed -- columns).contains)
      if (restored == columns) operator else Project(restored ++ added, operator)
    }

    private def buffered(value: Expression): NamedExpression = value match {
      case column: Attribute if !deferred.contains(column) => column
      case _ => Alias(Caught(value), "caught")()
    }
  }
}

private[sql] object ExtractSearches {

  /** Pairs a call that has a search with the expression that keeps it out of batches, if one does. */
  private final case class Call(udf: FastUdf, obstacle: Option[Expression])

  private val TooWide = TreeNodeTag[Unit]("firesteel.tooWide")

  /** Says why the calls in `node` that still have their search were not moved. */
  def reasonsIn(node: LogicalPlan): Seq[String] = node.expressions.flatMap(callsIn(_)).map { call =>
    val place = node match {
      case filter: Filter if !filter.condition.deterministic => "a Filter that is not deterministic"
      case Project(_, _: Sort) if call.obstacle.isEmpty => "a Project between a Sort and a Limit"
      case _ if node.getTagValue(TooWide).nonEmpty =>
        s"a ${node.nodeName} that leaves no room under spark.sql.codegen.maxFields"
      case _ if endsInRepartition(node) =>
        s"a ${node.nodeName} above a repartition of shuffled rows"
      case _ => s"the operator ${node.nodeName}"
    }
    call.obstacle.fold(s"it is in $place")(it => s"of ${it.prettyName} in $place")
  }

  /**
   * Spark drops a repartition of rows that a join or an aggregate has shuffled in the same way. Adaptive
   * execution then keeps their partitions only if it finds that repartition below these few operators.
   */
  private def endsInRepartition(plan: LogicalPlan): Boolean = plan match {
    case repartition: RepartitionByExpression =>
      plan.conf.adaptiveExecutionEnabled && repartition.child.exists {
        case _: Aggregate | _: Window | _: BinaryNode => true
        case _ => false
      }
    case sort: Sort => !sort.global && endsInRepartition(sort.child)
    case _: Project | _: Filter | _: CollectMetrics | _: DeserializeToObject | _: Command =>
      plan.children.exists(endsInRepartition)
    case _ => false
  }

  /**
   * Tells whether the new operator in `extracted` has too many fields for generated code, where `node`
   * has not. Spark would then compute every column at once, even for rows that it later drops.
   */
  private def endsCodegen(node: LogicalPlan, extracted: LogicalPlan): Boolean = {
    val operator = extracted.collectFirst { case it: BatchSearch => it }.get
    val isEagerAnyway = isTooWide(operator.child.references.toSeq) || (node match {
      case Project(columns, child) => !child.isInstanceOf[Filter] && isTooWide(columns)
      case _ => false
    })
    val restored = extracted.collectFirst {
      case it @ Project(columns, child) if (child eq operator) && (it ne extracted) => columns
    }
    (isTooWide(operator.output) || restored.exists(isTooWide)) && !isEagerAnyway
  }

  private def isTooWide(columns: Seq[NamedExpression]): Boolean = SQLConf.get.wholeStageEnabled &&
    WholeStageCodegenExec.isTooManyFields(SQLConf.get, columns.map(_.toAttribute).toStructType)

  private def hasCall(expressions: Seq[Expression]): Boolean =
    expressions.exists(callsIn(_).nonEmpty)

  private def movableIn(expression: Expression): Seq[FastUdf] =
    callsIn(expression).collect { case Call(udf, None) => udf }

  /**
   * A batch computes the features of every row. So inside a `branch`, which may guard a costly or
   * harmful function, they must be a plain column.
   */
  private def callsIn(expression: Expression, branch: Option[Expression] = None): Seq[Call] = {
    def guarded(parts: Seq[Expression]) = parts.flatMap(callsIn(_, branch.orElse(Some(expression))))
    expression match {
      case udf @ FastUdf(features, _, Some(_)) =>
        val random = features.collectFirst {
          case it if !it.deterministic && it.children.forall(_.deterministic) => it
        }
        Seq(Call(udf, if (features.isInstanceOf[Attribute]) None else branch.orElse(random)))
      case _: ConditionalExpression | _: And | _: Or =>
        callsIn(expression.children.head, branch) ++ guarded(expression.children.tail)
      case _: LambdaFunction => guarded(expression.children)
      case function: AggregateExpression if function.filter.nonEmpty => guarded(function.children)
      case _ => expression.children.flatMap(callsIn(_, branch))
    }
  }
}
