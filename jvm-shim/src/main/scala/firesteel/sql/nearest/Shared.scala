package firesteel.sql.nearest

import java.io.{ByteArrayInputStream, ByteArrayOutputStream, ObjectOutputStream}
import java.util.{Arrays, Collections, UUID, WeakHashMap}

import scala.collection.mutable

import org.apache.commons.io.input.ClassLoaderObjectInputStream
import org.apache.spark.SparkContext
import org.apache.spark.broadcast.Broadcast
import org.apache.spark.sql.SparkSession

/**
 * Sends a model as a broadcast, so that an executor holds one copy for all its tasks and queries. It
 * is sent when a task first needs it, so a query that is only explained sends nothing.
 */
private[firesteel] final class Shared[T <: AnyRef] private (
    @transient private val local: T,
    @transient private val parts: Array[AnyRef],
    private val common: Option[Shared[AnyRef]],
    @transient private var context: SparkContext
) extends Serializable {
  val id: UUID = UUID.randomUUID
  private var broadcast: Broadcast[List[AnyRef]] = _

  @transient lazy val value: T =
    if (local != null) local else Shared.assemble(broadcast.value, common).asInstanceOf[T]

  private def writeObject(stream: ObjectOutputStream): Unit = {
    synchronized {
      // A column can outlive its context, and the next context gives the broadcast's id to another.
      if (context != null && context.isStopped) {
        context = SparkSession.getDefaultSession.getOrElse(SparkSession.active).sparkContext
        broadcast = null
      }
      if (broadcast == null) broadcast = context.broadcast(parts.toList)
    }
    stream.defaultWriteObject()
  }
}

private[firesteel] object Shared {

  /** Stands for an array of doubles in the bytes of a model, or with index zero for its common part. */
  private final case class Part(index: Int)

  /** Each is kept with the hash that its parts first had, in case a program has changed them since. */
  private val live = mutable.WeakHashMap.empty[Shared[_ <: AnyRef], Int]

  /** A model is kept by its bytes, and so for as long as the executor keeps its broadcast. */
  private val assembled = Collections.synchronizedMap(new WeakHashMap[AnyRef, AnyRef])

  /**
   * Equal models get the same instance, which also lets Spark see that two plans are equal.
   *
   * @param commonPart is an object within `model` that others may have too, so it is sent on its own
   */
  def apply[T <: AnyRef](
      model: T,
      context: SparkContext,
      commonPart: Option[AnyRef] = None
  ): Shared[T] = {
    val (parts, common) = (takeApart(model, commonPart), commonPart.map(Shared(_, context, None)))
    val hash = Arrays.deepHashCode(parts)
    synchronized {
      val known = live.keys.find { other =>
        live(other) == hash && other.context == context && other.common == common && Arrays
          .deepEquals(other.parts, parts)
      }
      val shared = known.fold(new Shared(model, parts, common, context))(_.asInstanceOf[Shared[T]])
      live(shared) = hash
      shared
    }
  }

  /**
   * Returns the model's serialised bytes, followed by its arrays of doubles, which are not copied.
   * Kryo may refuse the model's own classes, but Spark registers lists and both kinds of array.
   */
  private def takeApart(model: AnyRef, commonPart: Option[AnyRef]): Array[AnyRef] = {
    val (bytes, arrays) = (new ByteArrayOutputStream, mutable.ArrayBuffer.empty[AnyRef])
    val stream = new ObjectOutputStream(bytes) {
      enableReplaceObject(true)
      override protected def replaceObject(value: AnyRef): AnyRef =
        if (commonPart.exists(_ eq value)) Part(0)
        else if (value.isInstanceOf[Array[Double]]) Part((arrays += value).length)
        else value
    }
    stream.writeObject(model)
    stream.close()
    (bytes.toByteArray +: arrays).toArray[AnyRef]
  }

  private def assemble(parts: List[AnyRef], common: Option[Shared[AnyRef]]): AnyRef = {
    val commonPart = common.map(_.value)
    assembled.computeIfAbsent(parts.head, _ => read(parts.toVector, commonPart))
  }

  private def read(parts: Vector[AnyRef], commonPart: Option[AnyRef]): AnyRef = {
    val bytes = new ByteArrayInputStream(parts.head.asInstanceOf[Array[Byte]])
    new ClassLoaderObjectInputStream(getClass.getClassLoader, bytes) {
      enableResolveObject(true)
      override protected def resolveObject(value: AnyRef): AnyRef = value match {
        case Part(0) => commonPart.get
        case Part(index) => parts(index)
        case _ => value
      }
    }.readObject()
  }
}
