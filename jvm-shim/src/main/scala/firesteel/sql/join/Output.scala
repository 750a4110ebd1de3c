package firesteel.sql.join

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.types.{DataType, DoubleType}

/** Lays a match out as the `columns` of its left row, those of its tag, and perhaps its score. */
private[join] final case class Output(columns: Seq[BoundReference], tags: Tags, hasScore: Boolean) {
  def types: Seq[DataType] =
    columns.map(_.dataType) ++ tags.types ++ Seq(DoubleType).filter(_ => hasScore)

  /** Lays out the same from left rows that begin with its `columns`. */
  def renumbered: Output =
    copy(columns = columns.zipWithIndex.map(it => it._1.copy(ordinal = it._2)))

  /** Each row that the function returns is valid until its next call. A null tag gives nulls. */
  def writer(): (UnsafeRow, UnsafeRow, Double) => UnsafeRow = {
    // The projection reads the score, then the tag, then the left row.
    val width = tags.types.length
    val ofLeft = columns.map(it => BoundReference(1 + width + it.ordinal, it.dataType, true))
    val ofTag = tags.types.zipWithIndex.map(it => BoundReference(1 + it._2, it._1, true))
    val ofScore = Seq(BoundReference(0, DoubleType, nullable = false)).filter(_ => hasScore)
    val projection = UnsafeProjection.create(ofLeft ++ ofTag ++ ofScore)
    val (scoreRow, nulls) =
      (new SpecificInternalRow(Seq(DoubleType)), new GenericInternalRow(width))
    val (inner, outer) = (new JoinedRow, new JoinedRow)
    (left, tag, score) => {
      scoreRow.setDouble(0, score)
      projection(outer(inner(scoreRow, if (tag == null) nulls else tag), left))
    }
  }
}
