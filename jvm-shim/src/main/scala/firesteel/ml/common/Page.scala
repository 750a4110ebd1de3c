package firesteel.ml.common

import org.apache.commons.text.StringEscapeUtils.escapeHtml4

/** Lays out facts, tables and notes as plain text, or as HTML that suits a light or a dark notebook. */
private[ml] final case class Page(
    title: String,
    facts: Seq[(String, String)],
    tables: Seq[Page.Table],
    notes: Seq[String] = Nil
) {
  def text: String = {
    val width = facts.map(_._1.length).foldLeft(0)(_ max _)
    val lines = facts.map { case (name, value) => s"  ${name.padTo(width, ' ')}  $value" }
    val parts = (title +: lines).mkString("\n") +: tables.map(_.text) :+ notes.mkString("\n")
    parts.filter(_.nonEmpty).mkString("\n\n")
  }

  def html: String = {
    val rows = facts.map { case (name, value) =>
      s"<tr>${Page.cell("th", Page.Left, name)}${Page.cell("td", Page.Left, value)}</tr>"
    }
    val parts = (if (rows.isEmpty) Nil else Seq(Page.table(rows))) ++ tables.map(_.html)
    val layout = "display:flex;flex-wrap:wrap;align-items:flex-start;gap:1em 2.5em"
    val body = parts.mkString(s"""<div style="$layout">""", "\n", "</div>")
    val paragraphs = notes.map(note => s"<p>${escapeHtml4(note)}</p>").mkString
    s"<div><h3>${escapeHtml4(title)}</h3>$body$paragraphs</div>"
  }
}

private[ml] object Page {

  /** A longer table shows its first and last rows. */
  val MostRows: Int = 30

  private val Left = "text-align:left"
  private val Right = "text-align:right"

  /**
   * @param bars in HTML each row ends in a bar of this length, where it is positive
   * @param wordColumns the columns that are aligned to the left
   * @param shade in HTML, how high or low the cell of a row and column is, from -1 to 1
   */
  final case class Table(
      caption: String,
      columns: Seq[String],
      rows: Seq[Seq[String]],
      bars: Seq[Double] = Nil,
      wordColumns: Set[Int] = Set.empty,
      shade: (Int, Int) => Double = (_, _) => 0
  ) {
    def text: String = {
      val lines = columns +: shown.map(cellsOf)
      val widths = lines.transpose.map(_.map(_.length).max)
      val padded = lines.map(_.zipWithIndex.map { case (cell, column) =>
        val padding = " " * (widths(column) - cell.length)
        if (wordColumns(column)) s"  $cell$padding" else s"  $padding$cell"
      })
      (caption +: padded.map(_.mkString.replaceAll(" +$", ""))).mkString("\n")
    }

    def html: String = {
      val longest = bars.filter(_ > 0).foldLeft(0.0)(_ max _)
      def align(column: Int) = if (wordColumns(column)) Left else Right
      val body = shown.map { row =>
        val cells = cellsOf(row).zipWithIndex.map { case (text, column) =>
          cell("td", align(column) + background(row.fold(0.0)(shade(_, column))), text)
        }
        val value = row.flatMap(bars.lift).getOrElse(0.0)
        val pixels = if (value > 0) (80 * value / longest).round.max(1L) else 0L
        val bar = s"""<div style="width:${pixels}px;height:0.7em;background:#c2571a"></div>"""
        s"<tr>${cells.mkString}<td>$bar</td></tr>"
      }
      val names = columns.zipWithIndex.map { case (name, at) => cell("th", align(at), name) }
      val head = s"<tr>${names.mkString}<th></th></tr>"
      s"<div><b>${escapeHtml4(caption)}</b>${table(head +: body)}</div>"
    }

    /** Returns the numbers of the rows to show, with `None` where some are left out. */
    private def shown: Seq[Option[Int]] = {
      val all = rows.indices.map(Option(_))
      if (all.length <= MostRows) all
      else (all.take(MostRows / 2) :+ None) ++ all.takeRight(MostRows / 2)
    }

    private def cellsOf(row: Option[Int]): Seq[String] = row.fold(columns.map(_ => "..."))(rows)
  }

  private def background(shade: Double): String =
    if (!(shade.abs >= 0.05)) ""
    else
      s";background:rgba(${if (shade > 0) "194,87,26" else "38,110,180"},${(55 * shade.abs).round}%)"

  private def table(rows: Seq[String]): String = rows.mkString("<table>", "\n", "</table>")

  private def cell(tag: String, style: String, text: String): String =
    s"""<$tag style="$style;padding:0.1em 0.5em">${escapeHtml4(text)}</$tag>"""
}
