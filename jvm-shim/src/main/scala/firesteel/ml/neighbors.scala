package firesteel.ml

import org.apache.spark.ml.linalg.SQLDataTypes.VectorType
import org.apache.spark.sql.{DataFrame, Dataset, SparkSession}
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.LeftAnti
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.types.{DataType, DoubleType, StructType}

import firesteel.NeedsItsSpark
import firesteel.ml.common.FeaturesColumn
import firesteel.sql.FastTransform
import firesteel.sql.join.{Distance, JoinPlanning, JoinSpec, NeighborJoin, Question}

/**
 * These functions join rows by the distance between their vectors, or arrays of floats or doubles.
 *
 * `distanceMeasure` is `euclidean`, which is not squared, or `cosine`, which is 1 − cosine. A row whose
 * vector is null matches nothing. A NaN, a null element, vectors of different lengths, or a zero vector
 * under the cosine fail the query.
 *
 * With a `recall` below 1 they may search only some k-means cells: as many as a sample needs to find
 * that share of its exact answer.
 */
object neighbors extends NeedsItsSpark {

  /** This is also the most that Spark's `NEAREST BY` takes. */
  private val MostNeighbors = 100000

  /**
   * Pairs each left row with its `n` nearest right rows. The result has the columns of both sides, and
   * `distance`. Of two equally near rows, the one wins that comes first when `right` is sorted by its
   * columns from left to right.
   */
  def nearest_join(
      left: Dataset[_],
      right: Dataset[_],
      leftCol: String,
      rightCol: String,
      n: Int,
      distanceMeasure: String = "euclidean",
      recall: Double = 1.0
  ): DataFrame = {
    require(n >= 1 && n <= MostNeighbors, s"n must be from 1 to $MostNeighbors, but is $n")
    join(left, right, leftCol, rightCol, spec(Question.Nearest(n), distanceMeasure, recall))
  }

  /** Pairs all rows that are at most `maxDistance` apart, with the columns of both and `distance`. */
  def distance_join(
      left: Dataset[_],
      right: Dataset[_],
      leftCol: String,
      rightCol: String,
      maxDistance: Double,
      distanceMeasure: String = "euclidean",
      recall: Double = 1.0
  ): DataFrame = {
    val question = Question.Within(checked(maxDistance))
    join(left, right, leftCol, rightCol, spec(question, distanceMeasure, recall))
  }

  /**
   * Adds `duplicate_of`: the least id within `maxDistance` of a row, or null if that is the row's own.
   * So no two rows with a null are that close.
   *
   * @param idCol must differ from row to row, and may have any type that can be sorted
   */
  def near_duplicates(
      rows: Dataset[_],
      featuresCol: String,
      idCol: String,
      maxDistance: Double,
      distanceMeasure: String = "cosine",
      recall: Double = 1.0
  ): DataFrame = {
    val wanted = spec(Question.LeastWithin(checked(maxDistance)), distanceMeasure, recall)
    val plan = rows.queryExecution.analyzed
    val keys = Seq(vectors(rows, plan, featuresCol), column(rows, plan, idCol))
    val idType = keys(1).dataType
    require(
      RowOrdering.isOrderable(idType) && idType != VectorType,
      s"Column $idCol must have ids that can be sorted, but is ${idType.catalogString}"
    )
    val node = NeighborJoin(wanted.copy(keepsLeft = true), keys, Nil, None, Seq(plan))
    frame(rows, node, "duplicate_of", idType)
  }

  // Java has no default arguments.

  def nearest_join(
      left: Dataset[_],
      right: Dataset[_],
      leftCol: String,
      rightCol: String,
      n: Int
  ): DataFrame =
    nearest_join(left, right, leftCol, rightCol, n, "euclidean", 1.0)

  def distance_join(
      left: Dataset[_],
      right: Dataset[_],
      leftCol: String,
      rightCol: String,
      maxDistance: Double
  ): DataFrame =
    distance_join(left, right, leftCol, rightCol, maxDistance, "euclidean", 1.0)

  def near_duplicates(
      rows: Dataset[_],
      featuresCol: String,
      idCol: String,
      maxDistance: Double
  ): DataFrame =
    near_duplicates(rows, featuresCol, idCol, maxDistance, "cosine", 1.0)

  private def checked(maxDistance: Double): Double = {
    require(maxDistance >= 0, s"maxDistance must be at least 0, but is $maxDistance")
    maxDistance
  }

  private def spec(question: Question, distanceMeasure: String, recall: Double): JoinSpec = {
    require(
      distanceMeasure == "euclidean" || distanceMeasure == "cosine",
      s"distanceMeasure must be euclidean or cosine, but is $distanceMeasure"
    )
    require(recall > 0 && recall <= 1, s"recall must be above 0 and at most 1, but is $recall")
    JoinSpec(question, Distance(distanceMeasure == "cosine"), recall, keepsLeft = false)
  }

  private def join(
      left: Dataset[_],
      right: Dataset[_],
      leftCol: String,
      rightCol: String,
      spec: JoinSpec
  ): DataFrame = {
    // Spark's own join gives the right side new attributes wherever the sides share any.
    val sides =
      left.crossJoin(right).queryExecution.analyzed.collectFirst { case it: Join => it }.get
    val keys = Seq(vectors(left, sides.left, leftCol), vectors(right, sides.right, rightCol))
    JoinPlanning.install(right.sparkSession)
    val tieBreakers = if (spec.question.isInstanceOf[Question.Nearest]) sides.right.output else Nil
    // Spark refuses ambiguous columns of a self-join only in a plan that has a join of its own. The
    // optimizer drops this one.
    val marked =
      if (sides.right.output == right.queryExecution.analyzed.output) sides.left
      else Join(sides.left, LocalRelation(Seq.empty[Attribute]), LeftAnti, None, JoinHint.NONE)
    val node = NeighborJoin(spec, keys, tieBreakers, None, Seq(marked, sides.right))
    frame(left, node, "distance", DoubleType)
  }

  private def vectors(rows: Dataset[_], plan: LogicalPlan, name: String): Expression = {
    val found = column(rows, plan, name)
    FeaturesColumn.require(new StructType().add(name, found.dataType), name)
    found
  }

  private def column(rows: Dataset[_], plan: LogicalPlan, name: String): Expression = {
    // This throws Spark's own error for a name that is missing or ambiguous.
    rows.col(name)
    plan.resolveQuoted(name, rows.queryExecution.sparkSession.sessionState.conf.resolver) match {
      case Some(alias: Alias) => alias.child
      case Some(attribute) => attribute
      case None => throw new IllegalArgumentException(s"$name must name one column")
    }
  }

  /** Returns the rows of `node` with its result, as a data frame in the session of `rows`. */
  private def frame(
      rows: Dataset[_],
      node: NeighborJoin,
      name: String,
      kind: DataType
  ): DataFrame = {
    val session = rows.queryExecution.sparkSession
    require(!node.isStreaming, "A join by distance cannot take a stream. Call it in foreachBatch")
    require(
      !node.output.exists(it => session.sessionState.conf.resolver(it.name, name)),
      s"Column $name already exists. Rename or drop it first"
    )
    for (problem <- FastTransform.shipJar(session)) {
      throw new IllegalStateException(s"A join by distance cannot run, because $problem")
    }
    // In `foreachBatch` the rows belong to the stream's own session, but another may run the query.
    val others = SparkSession.getActiveSession.toList ++ SparkSession.getDefaultSession
    JoinPlanning.install(session)
    others.foreach(JoinPlanning.install)
    // If the result is joined with itself, Spark can renew an alias, but not our own attribute.
    val result = AttributeReference(s"firesteel_$name", kind, nullable = node.spec.keepsLeft)()
    val plan = Project(node.output :+ Alias(result, name)(), node.copy(result = Some(result)))
    // Spark 4 has this method in another class than Spark 3.5.
    val companion = Class.forName(s"${rows.getClass.getName}$$").getField("MODULE$").get(null)
    val ofRows =
      companion.getClass.getMethods.find(it => it.getName == "ofRows" && it.getParameterCount == 2)
    ofRows.get.invoke(companion, session, plan).asInstanceOf[DataFrame]
  }
}
