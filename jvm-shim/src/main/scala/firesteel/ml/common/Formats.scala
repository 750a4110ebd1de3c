package firesteel.ml.common

import java.util.Locale

/** Writes numbers for reports, in the same way in every locale. */
private[ml] object Formats {
  def count(value: Int): String = format("%,d", value)
  def count(value: Long): String = format("%,d", value)
  def counted(value: Long, noun: String): String =
    s"${count(value)} $noun${if (value == 1) "" else "s"}"
  def cost(value: Double): String = rounded(value, 6, value.abs)
  def score(value: Double): String = if (value.isNaN) "-" else format("%.4f", value)
  def percent(share: Double): String = format("%.1f%%", 100 * share)
  def seconds(value: Double): String = format("%.3f s", value)
  def mebibytes(bytes: Long): String = format("%,.1f MiB", bytes / 1048576.0)

  /** Writes a percentage, and never rounds it to 0% or 100%. */
  def share(value: Double): String =
    if (value > 0 && value < 0.0005) "<0.1%"
    else if (value >= 0.9995 && value < 1) ">99.9%"
    else percent(value)

  /** Writes one row's value. It may be an identifier or a year, so it gets no commas. */
  def cell(value: Double): String = mean(value, value.abs / 10000).replace(",", "")

  /** Writes a mean of values that scatter by `stddev`, with enough digits to tell it from another. */
  def mean(value: Double, stddev: Double): String = {
    val size = if (stddev > 0) value.abs.max(stddev / 100).min(stddev * 10) else value.abs
    val text = rounded(value, 3, size)
    if (text.contains('e')) text
    else text.replaceAll("""(\.\d*[1-9])0+$|\.0+$""", "$1").replaceAll("^-0$", "0")
  }

  /** Writes `value` with as many decimals as `size` needs to show that many `digits`. */
  private def rounded(value: Double, digits: Int, size: Double): String =
    if (value.isNaN) "-"
    else if (size == 0) "0"
    else if (value.abs >= 1e15 || size < 1e-6) format(s"%.${digits}g", value)
    else format(s"%,.${(digits - 1 - math.log10(size).floor.toInt).max(0)}f", value)

  private def format(pattern: String, value: Any): String = pattern.formatLocal(Locale.ROOT, value)
}
