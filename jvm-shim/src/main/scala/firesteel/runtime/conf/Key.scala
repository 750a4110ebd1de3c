package firesteel.runtime.conf

import java.util.Locale

import scala.concurrent.duration._
import scala.util.Try

import org.apache.spark.network.util.JavaUtils

/** Defines a setting. `doc` is its line in the manual. */
private[runtime] final case class Key[T](
    name: String,
    default: String,
    values: Values[T],
    doc: String
) {
  def apply(conf: Map[String, String]): T = {
    val text = conf.getOrElse(name, default).trim
    values.parse(text).getOrElse {
      throw new IllegalArgumentException(s"$name must be ${values.allowed}, but is '$text'")
    }
  }
}

/** Describes in words the values that a key takes, and parses them. */
private[runtime] final case class Values[T](allowed: String, parse: String => Option[T])

private[runtime] object Values {

  /** Users write huge times to mean "never", and those would overflow a deadline. */
  val Longest: FiniteDuration = 365.days

  def oneOf(names: String*): Values[String] = Values(
    s"${names.init.mkString(", ")} or ${names.last}",
    text => names.find(_ == text.toLowerCase(Locale.ROOT))
  )

  def orAuto[T](values: Values[T]): Values[Option[T]] = Values(
    s"auto${if (values.allowed.contains(" or ")) "," else " or"} ${values.allowed}",
    text => if (text.equalsIgnoreCase("auto")) Some(None) else values.parse(text).map(Some(_))
  )

  private def number(allowed: String, least: Long)(parse: String => Long): Values[Long] =
    Values(allowed, text => Try(parse(text)).toOption.filter(_ >= least))

  private def mapped[A, B](values: Values[A])(convert: A => B): Values[B] =
    Values(values.allowed, text => values.parse(text).map(convert))

  val flag: Values[Boolean] = mapped(oneOf("true", "false"))(_.toBoolean)
  val count: Values[Int] = mapped(number("a whole number from 0", 0)(_.toInt.toLong))(_.toInt)
  val size: Values[Long] =
    number("a size from 1m, such as 4g", 1 << 20)(JavaUtils.byteStringAsBytes)
  val share: Values[Double] = Values(
    "a number above 0 and at most 1",
    text => Try(text.toDouble).toOption.filter(it => it > 0 && it <= 1)
  )
  val list: Values[String] = Values[String]("a comma-separated list", Some(_).filter(_.nonEmpty))

  val ports: Values[Range] = {
    val Ports = """(\d{1,5})(?: *- *(\d{1,5}))?""".r
    Values(
      "a range of ports, such as 40000-40100",
      Some(_)
        .collect { case Ports(first, last) => first.toInt to Option(last).getOrElse(first).toInt }
        .filter(ports => ports.nonEmpty && ports.head > 0 && ports.last <= 65535)
    )
  }

  // A bare number is refused: Spark reads it as seconds for some keys, milliseconds for others.
  val time: Values[FiniteDuration] =
    mapped(number("a time with its unit, such as 500ms", 1) { text =>
      require(text.last.isLetter)
      JavaUtils.timeStringAsMs(text).min(Longest.toMillis)
    })(_.millis)
}
