package firesteel.sql.join

import java.util.Random

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{BoundReference, UnsafeProjection}
import org.apache.spark.sql.types.{ArrayType, DataType, DoubleType, IntegerType}

import firesteel.runtime.conf.Settings

/** Searches one block and one chunk by their sketches, in cases that a query cannot arrange. */
class BlockSuite extends JoinSuite {
  private val random = new Random(1)

  /** Projecting takes nothing off their distances, since they have fewer directions than a sketch. */
  private def flatPoints(): Array[Point] =
    clustered(random, 800, 60, spread = 1).map(row => Point.dense(row.padTo(200, 0.0))).toArray

  test("no two sketches are further apart than their vectors allow") {
    for (measure <- Seq(Distance(isCosine = false), Distance(isCosine = true))) {
      val points = flatPoints()
      val sketch = Sketch.fit(points, 0.01, measure).get
      val bytes = sketch.of(points).map(_.toDouble).grouped(Sketch.Width).map(Point.dense).toArray
      val shares =
        for (a <- 0 until 200; b <- 0 until a)
          yield bytes(a).squaredDistance(bytes(b)) / sketch.limit(
            measure.score(points(a), points(b))
          )
      assert(shares.max <= 1 && shares.max > 0.9 && bytes.forall(_.squaredNorm <= 181 * 181))
    }
  }

  test("crowded rows find their least ids, though the lesser rows become crowded later") {
    val (others, measure) = (flatPoints(), Distance(isCosine = false))
    def leastOf(id: Int) = if (id < 12 || id >= 100) 0 else if (id >= 20 && id < 40) 20 else id
    val points = Array.tabulate(110) { id =>
      Point.dense(others(leastOf(id)).toArray(isCosine = false).updated(199, id * 1e-5))
    }
    val toTag = UnsafeProjection.create(Array[DataType](IntegerType))
    val ids = Array.tabulate(points.length)(id => toTag(InternalRow(id)).copy())
    val column = Features("v", ArrayType(DoubleType), 0)
    val join = JoinTasks(
      JoinSpec(Question.LeastWithin(0.01), measure, recall = 0.9, keepsLeft = false),
      column,
      column,
      Tags(Seq(IntegerType)),
      Some(BoundReference(0, IntegerType, nullable = false)),
      Settings.from(spark.conf.getAll),
      isNative = true,
      blockBytes = 1 << 24
    )
    val (sketch, searches) = (Sketch.fit(others, 0.01, measure), new Searches(join))
    val chunk = new Chunk(0, true, points, ids.map(Array(_)), Some(sketch.get.of(points)))
    val block = new Block(Block.Rows(points.take(40), ids.take(40)), join, searches, sketch)
    val found =
      try block.search(Iterator(chunk), None, _ => ()).toList
      finally searches.close()
    val expected = (0 until 40).map(id => id -> leastOf(id)).filter(it => it._1 != it._2)
    assertSame(found.map(it => it.row -> it.tag.getInt(0)), expected)
  }
}
