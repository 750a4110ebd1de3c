package firesteel.runtime.load

import scala.util.{Failure, Try}

import org.apache.spark.{SparkException, SparkThrowable}
import org.apache.spark.firesteelbridge.CoreBridge
import org.apache.spark.ml.linalg.SQLDataTypes.VectorType
import org.apache.spark.mllib.linalg.{Vector => RddVector, VectorUDT => RddVectorType}
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.Dataset
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Literal, RaiseError}
import org.apache.spark.sql.catalyst.plans.logical.CollectMetrics
import org.apache.spark.sql.execution.{QueryExecution, SQLExecution}
import org.apache.spark.sql.functions.col
import org.apache.spark.sql.types._

import firesteel.runtime.failure.NoFallback

/** Provides the columns that a fit reads, in Spark's internal form. */
private[firesteel] sealed abstract class RowSource(
    private[runtime] val format: RowFormat,
    val featuresCol: String,
    otherCols: Map[BadRow.Kind, String]
) {

  /** Lends the rows to their first load. */
  private[runtime] def execute[T](load: RDD[InternalRow] => T): T

  /** Does what `execute` does, but may lend a quicker form than rows. */
  private[runtime] def scan[T](load: Scan[_ <: AnyRef] => T): T =
    execute(rows => load(Scan.ofRows(rows)))

  /** Runs a later load of some partitions, which must compute the same rows as the first. */
  private[runtime] def recompute[T](load: => T): T

  /** Returns an exception of the classes that MLlib throws for such a row, which callers may catch. */
  private[runtime] def errorFor(partition: Int, bad: BadRow): Throwable = {
    val column = otherCols.getOrElse(bad.kind, featuresCol)
    val message = s"${bad.getMessage} (column $column, partition $partition, row ${bad.row})"
    val inTask = bad.kind match {
      case BadRow.Value | BadRow.NullElement | BadRow.Weight | BadRow.Label =>
        Try(new RaiseError(Literal(message)).eval()).failed.get
      case BadRow.ZeroVector => new AssertionError(bad.getMessage)
      case BadRow.Shape => new IllegalArgumentException(bad.getMessage)
      case BadRow.Width => new IllegalArgumentException(message)
    }
    // Spark's scheduler wraps what a task threw, unless that has one of Spark's error classes.
    if (inTask.isInstanceOf[SparkThrowable] || bad.kind == BadRow.Width) inTask
    else new SparkException(message, inTask)
  }
}

private[firesteel] object RowSource {

  /** Query listeners get this as the name of the action. */
  private val ExecutionName = "firesteel.load"

  def of(
      dataset: Dataset[_],
      featuresCol: String,
      weightCol: Option[String],
      rules: RowRules
  ): RowSource = labelled(dataset, featuresCol, weightCol, None, rules)

  /** A label may be any number but NaN. */
  def labelled(
      dataset: Dataset[_],
      featuresCol: String,
      weightCol: Option[String],
      labelCol: Option[String],
      rules: RowRules
  ): RowSource = NoFallback.marking {
    val others: List[(BadRow.Kind, String)] =
      weightCol.map(BadRow.Weight -> _).toList ++ labelCol.map(BadRow.Label -> _)
    // Seeding depends on the partitions, and those can depend on which columns are selected.
    val selected =
      dataset.select(col(featuresCol) :: others.map(other => col(other._2).cast(DoubleType)): _*)
    selected.schema.head.dataType match {
      case VectorType | ArrayType(DoubleType | FloatType, _) =>
      case other =>
        throw new IllegalArgumentException(
          s"Column $featuresCol must be a vector, array<double> or array<float>, " +
            s"but is ${other.catalogString}"
        )
    }
    val format = RowFormat(selected.schema, rules, isLabelled = labelCol.nonEmpty)
    new OfQuery(selected.queryExecution, format, featuresCol, others.toMap)
  }

  /** Reads the vectors of the RDD API, partition for partition. Messages call them `name`. */
  def of(vectors: RDD[RddVector], name: String, rules: RowRules): RowSource = {
    // The vectors of both APIs are stored as the same struct.
    val vectorType = new RddVectorType
    val rows = vectors.map(vector => InternalRow(Option(vector).map(vectorType.serialize).orNull))
    new OfRdd(rows, RowFormat(new StructType().add(name, VectorType), rules), name)
  }

  private final class OfRdd(rows: RDD[InternalRow], format: RowFormat, name: String)
      extends RowSource(format, name, Map.empty) {
    override private[runtime] def execute[T](load: RDD[InternalRow] => T): T = load(rows)
    override private[runtime] def recompute[T](load: => T): T = load
  }

  /** Only a named SQL execution reaches query listeners, observations and the SQL tab. */
  private final class OfQuery(
      query: QueryExecution,
      format: RowFormat,
      featuresCol: String,
      otherCols: Map[BadRow.Kind, String]
  ) extends RowSource(format, featuresCol, otherCols) {

    override private[runtime] def execute[T](load: RDD[InternalRow] => T): T =
      announce(query.toRdd, load)

    override private[runtime] def scan[T](load: Scan[_ <: AnyRef] => T): T = {
      def inBulk: Option[Scan[_ <: AnyRef]] =
        try {
          val plan = query.executedPlan
          val cached = if (format.schema.length == 1) CachedColumn.scannedBy(plan) else None
          cached.orElse(ColumnBatch.scannedBy(plan))
        } catch { case _: LinkageError => None } // A vendor's Spark may have other operators.
      announce[Scan[_ <: AnyRef], T](inBulk.getOrElse(Scan.ofRows(query.toRdd)), load)
    }

    override private[runtime] def recompute[T](load: => T): T =
      SQLExecution.withSQLConfPropagated(query.sparkSession)(load)

    private def announce[Rows, T](input: => Rows, load: Rows => T): T = {
      // On Spark 4 an execution gives its tasks another class loader, and so another copy of the
      // native library than the fit's later jobs would see.
      val artifacts = CoreBridge.jobArtifacts
      NoFallback.marking(query.executedPlan)
      def run(): T = {
        val rows = NoFallback.marking(input)
        artifacts.use(load(rows))
      }
      def named[R](body: => R): R =
        SQLExecution.withNewExecutionId(query, Some(ExecutionName))(body)
      if (!query.analyzed.exists(_.isInstanceOf[CollectMetrics])) {
        // Only the query's own failures are the execution's: after ours, MLlib may take the step.
        named(Try(run()) match {
          case Failure(users: NoFallback) => throw users
          case outcome => outcome
        }).get
      } else {
        // An execution that fails completes observations too, with part of the rows, though MLlib
        // may yet take the fit and read them all. So this one is announced once it has succeeded.
        val result = recompute(run())
        named(())
        result
      }
    }
  }
}
