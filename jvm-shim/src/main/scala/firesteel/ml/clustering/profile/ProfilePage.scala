package firesteel.ml.clustering.profile

import firesteel.ml.common.Formats._
import firesteel.ml.common.Page
import firesteel.ml.common.Page.Table

/** Lays out a profile as tables. */
private[clustering] object ProfilePage {

  /** More clusters than this are summarised, and only the largest and smallest are listed. */
  private val MostClusters = 20
  private val Extremes = 5
  private val MostCategoryColumns = 4
  private val MostTypicalColumns = 12
  private val WidestCell = 24
  private val WidestDescription = 200

  /** A mean this many standard deviations away gets the strongest colour. */
  private val FullShade = 2.0

  def of(profile: Profile): Page = {
    val title = s"${counted(profile.filled.size.toLong, "cluster")} of " +
      counted(profile.numRows, "row")
    val notes = Seq(
      "The spread is the root mean square distance to the centre, in the model's features." -> true,
      s"Centres without rows: ${count(profile.numEmpty)}." -> (profile.numEmpty > 0),
      s"Not described: ${profile.skippedColumns.map(cut(_)).mkString(", ")}." ->
        profile.skippedColumns.nonEmpty
    ).collect { case (note, true) => note }
    if (profile.filled.size <= MostClusters) {
      val tables = Seq(clusters("Clusters", profile, profile.filled), means(profile)) ++
        Seq(categories(profile), typicalRows(profile)).filter(_.columns.size > 1)
      Page(title, Nil, tables.filter(_.rows.nonEmpty), notes)
    } else {
      val bySize = profile.filled.sortBy(-profile.sizes(_))
      val extremes = bySize.take(Extremes) ++ bySize.takeRight(Extremes)
      val table = clusters(s"The $Extremes largest and the $Extremes smallest", profile, extremes)
      Page(title, sizes(profile), Seq(table), notes :+ "toDF() has every cluster.")
    }
  }

  private def sizes(profile: Profile): Seq[(String, String)] = Seq(
    "Smallest" -> counted(profile.minSize, "row"),
    "Median" -> counted(profile.medianSize.round, "row"),
    "Largest" -> counted(profile.maxSize, "row"),
    "Singletons" -> count(profile.numSingletons),
    "Imbalance" -> s"${mean(profile.imbalance, 0)}, where 1 is equal sizes"
  )

  private def clusters(caption: String, profile: Profile, shown: Seq[Int]): Table = {
    val rows = shown.map { cluster =>
      val description = Some(profile.description(cluster)).filter(_.nonEmpty)
      Seq(
        cluster.toString,
        count(profile.sizes(cluster)),
        share(profile.share(cluster)),
        mean(profile.spreads(cluster), 0),
        cut(description.getOrElse("nothing stands out"), WidestDescription)
      )
    }
    val columns = Seq("Cluster", "Rows", "Share", "Spread", "What sets it apart")
    Table(caption, columns, rows, wordColumns = Set(4))
  }

  private def means(profile: Profile): Table = {
    val all = profile.measures.filter(_.category.isEmpty)
    val largest = all.map { measure =>
      profile.filled.map(measure.difference(_).abs).filterNot(_.isNaN).foldLeft(0.0)(_ max _)
    }
    val shown = all.indices.sortWith(largest(_) > largest(_)).take(Page.MostRows).sorted.map(all)
    val rows = shown.map { measure =>
      val values = measure.overallMean +: profile.filled.map(measure.means(_))
      cut(measure.column) +: values.map(measure.format)
    }
    Table(
      if (shown.size == all.size) "Means" else s"Means that differ most, of ${count(all.size)}",
      Seq("Column", "All rows") ++ profile.filled.map(_.toString),
      rows,
      wordColumns = Set(0),
      shade = (row, column) =>
        if (column < 2) 0
        else (shown(row).difference(profile.filled(column - 2)) / FullShade).max(-1).min(1)
    )
  }

  private def categories(profile: Profile): Table = {
    val all = profile.measures.filter(_.category.nonEmpty).map(_.column).distinct
    val telling = profile.distinctive.flatten.map(profile.measures(_).column).toSet
    val shown = all.sortBy(!telling(_)).take(MostCategoryColumns)
    val caption = "Commonest categories" + firstOf(shown.size, all.size)
    byCluster(caption, profile, shown, shown.indices) { cluster =>
      shown.map(
        profile
          .commonest(cluster, _)
          .map { measure =>
            s"${cut(measure.category.get)} ${share(measure.means(cluster))}"
          }
          .mkString(", ")
      )
    }
  }

  private def typicalRows(profile: Profile): Table = {
    val kinds = profile.ownFields.map(field => Kind.of(field.dataType)).toVector
    val all = kinds.indices.filter(kinds(_).exists(_ != Kind.Elements))
    val shown = all.take(MostTypicalColumns)
    val words = shown.indices.filter(at => kinds(shown(at)).contains(Kind.Category))
    val caption = "The most typical rows" + firstOf(shown.size, all.size)
    byCluster(caption, profile, shown.map(profile.ownFields(_).name), words) { cluster =>
      shown.map(at => profile.typical(cluster).headOption.map(_.cells(at)).orNull).map {
        case null => "-"
        case number @ (_: Double | _: Float) => cell(number.toString.toDouble)
        case other => cut(other.toString, 2 * WidestCell)
      }
    }
  }

  private def byCluster(caption: String, profile: Profile, names: Seq[String], words: Seq[Int])(
      cells: Int => Seq[String]
  ): Table = Table(
    caption,
    "Cluster" +: names.map(cut(_)),
    profile.filled.map(cluster => cluster.toString +: cells(cluster)),
    wordColumns = words.map(_ + 1).toSet
  )

  private def firstOf(shown: Int, all: Int): String =
    if (shown == all) "" else s", in $shown of ${count(all)} columns"

  /** Shortens a user's text to one line, without control characters that a terminal would obey. */
  private def cut(text: String, widest: Int = WidestCell): String = {
    val isLong = text.codePointCount(0, text.length) > widest
    val short = if (isLong) text.take(text.offsetByCodePoints(0, widest - 3)) + "..." else text
    short.replaceAll("\\p{Cc}", " ")
  }
}
