package firesteel.sql

import org.apache.spark.SPARK_VERSION
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.expressions.{
  BoundReference,
  Expression,
  OuterReference,
  RuntimeReplaceable
}
import org.apache.spark.sql.catalyst.expressions.objects.StaticInvoke
import org.apache.spark.sql.catalyst.plans.LeftOuter
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.catalyst.trees.TreePattern

import firesteel.Logging.Log
import firesteel.SparkLine
import firesteel.runtime.conf.{Settings, Step}
import firesteel.sql.join.{JoinPlanning, JoinSpec, NeighborJoin, Question, SparkFunction}

/**
 * Replaces Spark's `NearestByJoin` before its optimizer turns that into a cross join. Spark has it from
 * 4.2 on, so it is known only by the names of its class and its fields.
 */
private[firesteel] object NearestByTakeover {

  /** Each of Spark's functions comes with the direction in which it gives the nearest rows. */
  private val Functions = Map(
    "vectorL2Distance" -> "NearestByDistance",
    "vectorCosineSimilarity" -> "NearestBySimilarity",
    "vectorInnerProduct" -> "NearestBySimilarity"
  )

  /** The extension injects this rule, which runs between the analyzer and the optimizer. */
  final class Normalization(session: SparkSession) extends Rule[LogicalPlan] {
    override def apply(plan: LogicalPlan): LogicalPlan = replaced(plan, session)
  }

  /** Under the agent, Spark's rule `RewriteNearestByJoin` calls this first. It rewrites what is left. */
  def apply(stock: Rule[LogicalPlan], plan: LogicalPlan): LogicalPlan =
    SparkSession.getActiveSession.map(replaced(plan, _)).filter(_ ne plan).map(stock(_)).orNull

  private val pattern = TreePattern.values.find(_.toString == "NEAREST_BY_JOIN")

  private def replaced(plan: LogicalPlan, session: SparkSession): LogicalPlan =
    if (!pattern.exists(plan.containsPattern)) plan
    else
      plan.transformUpWithSubqueries {
        case node if node.nodeName == "NearestByJoin" =>
          inPlaceOf(node, session) match {
            case Right(join) =>
              JoinPlanning.install(session)
              join
            case Left((kind, reason)) =>
              val message = s"Spark runs NEAREST BY itself, because $reason"
              if (kind == "Disabled") Log.info(message) else FastTransform.warnOnce(message)
              QueryLog.fallback(Step.Neighbors, kind, message)
              node
          }
      }

  /** Returns our join, or the kind of fall-back and its reason. */
  private def inPlaceOf(node: LogicalPlan, session: SparkSession) = {
    val conf = session.conf.getAll
    def field(name: String): AnyRef = node.getClass.getMethod(name).invoke(node)
    for {
      _ <- Settings
        .disabledBy(Step.Neighbors, conf)
        .map("Disabled" -> _.concat(" is false"))
        .toLeft(())
      _ <- Either.cond(
        SparkLine.isKnownSpark,
        (),
        "Unavailable" -> s"Firesteel does not know Spark $SPARK_VERSION"
      )
      ranking = field("rankingExpression").asInstanceOf[Expression]
      found <- recognised(node, ranking, field("direction").toString).left.map("Unsupported" -> _)
      _ <- FastTransform.shipJar(session).map("Unavailable" -> _).toLeft(())
    } yield {
      val question = Question.Nearest(field("numResults").asInstanceOf[Int])
      val recall = if (field("approx").asInstanceOf[Boolean]) Settings.from(conf).recall else 1.0
      val spec = JoinSpec(question, found._1, recall, keepsLeft = field("joinType") == LeftOuter)
      NeighborJoin(spec, found._2, Nil, None, node.children)
    }
  }

  /** Returns the measure, with the left and the right vector. */
  private def recognised(
      node: LogicalPlan,
      ranking: Expression,
      direction: String
  ): Either[String, (SparkFunction, Seq[Expression])] = {
    val call = ranking match {
      case function: RuntimeReplaceable => function.replacement
      case other => other
    }
    call match {
      case call: StaticInvoke
          if call.staticObject.getName == FunctionsClass &&
            Functions.get(call.functionName).contains(direction) =>
        val vectors = call.arguments.take(2)
        def isOfSides(order: Seq[Int]) = order.zip(node.children).forall { case (at, side) =>
          vectors(at).references.subsetOf(side.outputSet)
        }
        Seq(Seq(0, 1), Seq(1, 0)).find(isOfSides) match {
          case _ if !call.deterministic => Left("its ranking is not deterministic")
          case _ if call.containsPattern(TreePattern.PLAN_EXPRESSION) =>
            Left("its ranking has a subquery")
          case _ if isCorrelated(node) => Left("it is correlated")
          case None => Left("its ranking does not take one vector from each side")
          case Some(order) =>
            val fields = order.zip(vectors).map(it => BoundReference(it._1, it._2.dataType, false))
            val bound = call.withNewChildren(fields ++ call.arguments.drop(2))
            Right((SparkFunction(call.functionName, bound), order.map(vectors)))
        }
      case _ =>
        Left(
          "it is not by the DISTANCE vector_l2_distance, or by the SIMILARITY " +
            "vector_cosine_similarity or vector_inner_product"
        )
    }
  }

  /** It does not look into the plans of subqueries, whose references may lead to a side's own rows. */
  private def isCorrelated(join: LogicalPlan): Boolean =
    join.exists(_.expressions.exists(_.exists(_.isInstanceOf[OuterReference])))

  private final val FunctionsClass =
    "org.apache.spark.sql.catalyst.expressions.VectorFunctionImplUtils"
}
