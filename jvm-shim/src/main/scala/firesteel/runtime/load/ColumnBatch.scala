package firesteel.runtime.load

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.codegen.GeneratePredicate
import org.apache.spark.sql.catalyst.plans.physical.UnknownPartitioning
import org.apache.spark.sql.catalyst.trees.TreePattern
import org.apache.spark.sql.execution._
import org.apache.spark.sql.execution.metric.SQLMetric
import org.apache.spark.sql.vectorized.{ColumnarBatch, ColumnVector}

/**
 * Holds the chosen rows of one of Spark's column batches, whose features are read where they lie.
 * Spark's own code would first copy them into rows, element by element.
 */
private[runtime] final class ColumnBatch private (features: ColumnVector, capacity: Int) {
  private val rows = new Array[Int](capacity)
  private val weights, labels = new Array[Double](capacity)
  private var count = 0

  private def readInto(reader: RowReader): Unit = {
    var at = 0
    while (at < count) {
      reader.readColumn(features, rows(at), weights(at), labels(at))
      at += 1
    }
  }
}

private[runtime] object ColumnBatch {
  private val CometTransition = "org.apache.spark.sql.comet.CometColumnarToRowExec"

  /** The first releases of Spark 3.5 lack this method, and leave each batch to its source. */
  private val canFree = classOf[ColumnarBatch].getMethods.exists(_.getName == "closeIfFreeable")

  /**
   * Returns the batches of `plan`, if it at most filters and unites columnar sources, and computes a
   * weight and a label. Without generated code, Spark's expressions are not safe on a batch's values.
   */
  def scannedBy(plan: SparkPlan, isGenerated: Boolean = false): Option[Scan[ColumnBatch]] =
    plan match {
      case WholeStageCodegenExec(child) => scannedBy(child, isGenerated = true)
      case project: ProjectExec if isGenerated =>
        selecting(project.projectList, project.child, isGenerated)
      // From Spark 4.1 on, a union of equally partitioned sources merges their partitions.
      case union: UnionExec if union.outputPartitioning.isInstanceOf[UnknownPartitioning] =>
        val parts = union.children.flatMap(scannedBy(_, isGenerated)).map(_.chunks)
        if (parts.length < union.children.length) None
        else Some(Scan(parts.head.sparkContext.union(parts), Decoder))
      case _ => selecting(plan.output, plan, isGenerated)
    }

  /** Other plugins' transitions may do more than this one, such as copy from a GPU. */
  private def onlyMakesRows(transition: SparkPlan): Boolean =
    transition.getClass == classOf[ColumnarToRowExec] ||
      transition.getClass.getName == CometTransition

  private def selecting(columns: Seq[Expression], plan: SparkPlan, isGenerated: Boolean) = {
    val filter = PartialFunction.condOpt(plan) { case filter: FilterExec if isGenerated => filter }
    val features = columns.head match {
      case Alias(child, _) => child
      case column => column
    }
    val computed = columns.tail ++ filter.map(_.condition)
    // Random numbers and subqueries need the set-up that their own operators do.
    val isPlain =
      computed.forall(it => it.deterministic && !it.containsPattern(TreePattern.PLAN_EXPRESSION))
    PartialFunction.condOpt(filter.fold(plan)(_.child)) {
      case source: ColumnarToRowTransition
          if onlyMakesRows(source) && isPlain && features.isInstanceOf[Attribute] =>
        def bound(expression: Expression) = BindReferences.bindReference(expression, source.output)
        val select = new Select(
          source.output.indexWhere(_.semanticEquals(features)),
          columns.tail.map(bound).toList,
          filter.map(it => bound(FilterOrder.of(it.condition, isGenerated).reduce(And))),
          freesBatches = isGenerated && source.isInstanceOf[ColumnarToRowExec],
          Metrics(source, filter)
        )
        Scan(source.child.executeColumnar().mapPartitionsWithIndex(select), Decoder)
    }
  }

  private object Decoder extends Scan.Decoder[ColumnBatch] {
    override def read(batch: ColumnBatch, into: RowReader): Unit = batch.readInto(into)
  }

  /** Counts for the SQL tab what the operators that are passed over would have counted. */
  private final class Metrics(
      batches: Option[SQLMetric],
      scanned: Option[SQLMetric],
      kept: Option[SQLMetric]
  ) extends Serializable {
    def count(scannedRows: Int, keptRows: Int): Unit = {
      batches.foreach(_ += 1L)
      scanned.foreach(_ += scannedRows.toLong)
      kept.foreach(_ += keptRows.toLong)
    }
  }

  private object Metrics {
    def apply(source: SparkPlan, filter: Option[SparkPlan]): Metrics = new Metrics(
      source.metrics.get("numInputBatches"),
      source.metrics.get("numOutputRows"),
      filter.flatMap(_.metrics.get("numOutputRows"))
    )
  }

  /**
   * Evaluates the query's expressions as the batches are pulled, so that their errors are the
   * input's. It is a class because Spark reads the bytecode of a closure each time that it gets one.
   */
  private final class Select(
      column: Int,
      numbers: List[Expression],
      condition: Option[Expression],
      freesBatches: Boolean,
      metrics: Metrics
  ) extends ((Int, Iterator[ColumnarBatch]) => Iterator[ColumnBatch])
      with Serializable {

    override def apply(partition: Int, batches: Iterator[ColumnarBatch]): Iterator[ColumnBatch] = {
      // A part that several conditions share would be computed before the one that guards it.
      val keeps = condition.map(GeneratePredicate.generate(_, useSubexprElimination = false)).orNull
      val compute = if (numbers.isEmpty) null else UnsafeProjection.create(numbers)
      Option(keeps).foreach(_.initialize(partition))
      Option(compute).foreach(_.initialize(partition))
      batches.flatMap(batch => Iterator.single(select(batch, keeps, compute)) ++ release(batch))
    }

    /** This runs when the next batch is asked for, as in Spark's generated code. */
    private def release(batch: ColumnarBatch): Iterator[ColumnBatch] = {
      if (freesBatches && canFree) batch.closeIfFreeable()
      Iterator.empty
    }

    private def select(batch: ColumnarBatch, keeps: BasePredicate, compute: Projection) = {
      val chosen = new ColumnBatch(batch.column(column), batch.numRows)
      val labelField = numbers.length - 1
      var row = 0
      while (row < batch.numRows) {
        if (keeps == null || keeps.eval(batch.getRow(row))) {
          if (compute != null) {
            val computed = compute(batch.getRow(row))
            chosen.weights(chosen.count) = RowReader.number(computed, 0)
            chosen.labels(chosen.count) = RowReader.number(computed, labelField)
          }
          chosen.rows(chosen.count) = row
          chosen.count += 1
        }
        row += 1
      }
      metrics.count(batch.numRows, chosen.count)
      chosen
    }
  }
}
