package firesteel.sql.batch

import scala.util.Try

import org.apache.spark.sql.catalyst.catalog.HiveTableRelation
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate.AggregateExpression
import org.apache.spark.sql.catalyst.plans.logical.{Aggregate, Filter, LogicalPlan, Project}
import org.apache.spark.sql.execution.WholeStageCodegenExec.isTooManyFields
import org.apache.spark.sql.execution.datasources.{HadoopFsRelation, LogicalRelation}

import firesteel.runtime.load.FilterOrder

/** Knows what a query allows an operator that reads a batch of rows before it gives the first. */
private[sql] object ReadAhead {

  /** Divides a filter's conditions between those below the operator and those above it. */
  final case class Conditions(below: Seq[Expression], above: Seq[Expression])

  /**
   * Names what rules out reading ahead anywhere in a query that has `node`. It would give a row the
   * file of a later one, or hold the row back in a live stream.
   */
  def obstacleIn(node: LogicalPlan): Option[String] =
    if (node.nodeName.contains("Continuous") || isRealTime(node)) Some(node.nodeName)
    else
      node.expressions.flatMap(_.collect { case it: Nondeterministic => it }).collectFirst {
        case it @ (_: InputFileName | _: InputFileBlockStart | _: InputFileBlockLength) =>
          it.prettyName
      }

  /** Returns the columns of `plan` that can fail, and that generated code may not have computed yet. */
  def deferredColumns(plan: LogicalPlan): AttributeSet = {
    val below = AttributeSet.fromAttributeSets(plan.children.map(deferredColumns))
    def failing(columns: Seq[NamedExpression], inputs: AttributeSet) =
      AttributeSet(columns.filterNot(cannotFail(_, inputs)).map(_.toAttribute))
    plan match {
      case project: Project => failing(project.projectList, below)
      case aggregate: Aggregate => failing(aggregate.aggregateExpressions, AttributeSet.empty)
      case _ => below -- plan.references
    }
  }

  /**
   * Splits a filter at its first condition that `needsBatch`, so that the scan below prunes as it would
   * without the operator. A later condition would see more rows there than it does in its place. So
   * only its parts go below that cannot fail, or that Spark applies to the list of files anyway.
   */
  def split(filter: Filter, needsBatch: Expression => Boolean): Conditions = {
    val ofFiles = fileColumns(filter.child)
    def choosesFiles(part: Expression) =
      part.references.nonEmpty && part.references.subsetOf(ofFiles)
    val isGenerated = filter.conf.wholeStageEnabled && !isTooManyFields(filter.conf, filter.schema)
    val conditions = FilterOrder.of(filter.condition, isGenerated)
    val (before, rest) = conditions.span(it => choosesFiles(it) || !needsBatch(it))
    // Spark has computed the inputs of these conditions by the time that it tests the first of the rest.
    val deferred = deferredColumns(filter.child) -- (before ++ rest.take(1)).flatMap(_.references)
    val tests = Seq[Expression => Boolean](choosesFiles, cannotFail(_, deferred))
    val parts = rest.flatMap(condition => tests.flatMap(implied(condition, _)))
    Conditions(before ++ parts.distinct, rest.filterNot(parts.contains))
  }

  /** Weakens `condition` to the parts that pass `test`, if it implies anything about those. */
  private def implied(condition: Expression, test: Expression => Boolean): Option[Expression] =
    condition match {
      case _ if test(condition) => Some(condition)
      case And(left, right) => Seq(left, right).flatMap(implied(_, test)).reduceOption(And)
      case Or(left, right) =>
        for (a <- implied(left, test); b <- implied(right, test)) yield Or(a, b)
      case _ => None
    }

  /** Returns the columns of a scan that are known before a file is opened. */
  private def fileColumns(plan: LogicalPlan): AttributeSet = plan match {
    case table: HiveTableRelation => AttributeSet(table.partitionCols)
    case scan: LogicalRelation =>
      val keys = Seq(scan.relation).collect { case files: HadoopFsRelation =>
        files.partitionSchema
      }
      val metadata = scan.output.flatMap(FileSourceMetadataAttribute.unapply(_))
      AttributeSet(keys.flatMap(scan.resolve(_, plan.conf.resolver)) ++ metadata)
    case _ => AttributeSet.empty
  }

  /** This includes every condition that Spark pushes into a data source. */
  private def cannotFail(expression: Expression, deferred: AttributeSet): Boolean =
    expression match {
      case column: Attribute => !deferred.contains(column)
      // Spark has computed these before it needs their values.
      case _: AggregateExpression | _: ScalarSubquery => true
      case _: Literal | _: Alias | _: GetStructField | _: BinaryComparison | _: StringPredicate |
          _: In | _: InSet | _: IsNull | _: IsNotNull | _: And | _: Or | _: Not |
          _: DynamicPruningSubquery =>
        expression.children.forall(cannotFail(_, deferred))
      case _ => false
    }

  /** Spark has this mode from 4.1 on, and the jar is compiled against 4.0. */
  private def isRealTime(node: LogicalPlan): Boolean =
    node.children.isEmpty && node.isStreaming && {
      def member(owner: AnyRef, name: String) = owner.getClass.getMethod(name).invoke(owner)
      Try(member(member(node, "relation"), "realTimeModeDuration")).toOption.exists(_ != None)
    }
}
