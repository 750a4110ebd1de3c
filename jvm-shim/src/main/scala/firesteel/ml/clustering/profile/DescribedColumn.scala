package firesteel.ml.clustering.profile

import org.apache.spark.ml.attribute.AttributeGroup
import org.apache.spark.ml.linalg.SQLDataTypes.VectorType
import org.apache.spark.sql.types._

/** Says how a column is described. Users see `name` as the kind of its measures. */
private[clustering] sealed abstract class Kind(val name: String) extends Serializable

private[clustering] object Kind {
  case object Number extends Kind("number")
  case object Date extends Kind("date")
  case object Category extends Kind("category")
  case object Elements extends Kind("number")

  def of(dataType: DataType): Option[Kind] = PartialFunction.condOpt(dataType) {
    case _: NumericType => Number
    case DateType | TimestampType | TimestampNTZType => Date
    case _: StringType | BooleanType => Category
    case VectorType | ArrayType(_: NumericType, _) => Elements
  }
}

/** Stands for the column at `index` of a table. Its `kind` is empty if its type cannot be described. */
private[clustering] final case class DescribedColumn(field: StructField, index: Int) {
  def name: String = field.name
  val kind: Option[Kind] = Kind.of(field.dataType)

  /** Stages such as `VectorAssembler` have given a vector's elements these names. */
  lazy val elementNames: IndexedSeq[Option[String]] =
    if (field.dataType != VectorType) Vector.empty
    else AttributeGroup.fromStructField(field).attributes.toVector.flatMap(_.toVector.map(_.name))
}

private[clustering] object DescribedColumn {

  def allOf(schema: StructType): Seq[DescribedColumn] =
    schema.toVector.zipWithIndex.map { case (field, index) => DescribedColumn(field, index) }

  /** As in Spark, the case of a name matters only where it tells two columns apart. */
  def named(all: Seq[DescribedColumn], name: String): DescribedColumn = {
    val exact = all.filter(_.name == name)
    (if (exact.nonEmpty) exact else all.filter(_.name.equalsIgnoreCase(name))) match {
      case Seq(column) if column.kind.nonEmpty => column
      case Seq(column) =>
        throw new IllegalArgumentException(
          s"Column $name is of type ${column.field.dataType.catalogString}, but a profile " +
            "describes only numbers, dates, strings, booleans, vectors and arrays of numbers."
        )
      case found =>
        val problem = if (found.isEmpty) "does not exist" else "is ambiguous"
        throw new IllegalArgumentException(
          s"Column $name $problem. The columns are: ${all.map(_.name).mkString(", ")}"
        )
    }
  }

  /**
   * Chooses the columns to describe: the table's `own`, without the weights and without vectors
   * that repeat other columns. If a vector was assembled from plain columns, no vector is kept.
   * Otherwise the model's features are, or all vectors if the features are not among them.
   */
  def byDefault(own: Seq[DescribedColumn], model: Clusterer): Seq[DescribedColumn] = {
    val (vectors, plain) = own.partition(_.kind.contains(Kind.Elements))
    val plainNames = plain.map(_.name).toSet
    val isAssembled = vectors.exists(_.elementNames.exists(_.exists(plainNames)))
    val features = vectors.filter(_.name.equalsIgnoreCase(model.featuresCol))
    val kept = if (isAssembled) Nil else if (features.nonEmpty) features else vectors
    (plain ++ kept).filterNot(it => model.weightCol.contains(it.name)).sortBy(_.index)
  }
}
