package firesteel.doctor

private[firesteel] final case class Problem(what: String, cure: String)

/** Collects what checks have found. Facts are names with their values. */
private[firesteel] final case class Findings(
    facts: Vector[(String, String)] = Vector.empty,
    problems: Vector[Problem] = Vector.empty
) {
  def ++(other: Findings): Findings = Findings(facts ++ other.facts, problems ++ other.problems)
}

private[doctor] object Findings {
  def fact(name: String, value: String): Findings = Findings(facts = Vector(name -> value))

  def problem(what: String, cure: String): Findings =
    Findings(problems = Vector(Problem(what, cure)))

  def problemIf(condition: Boolean)(what: String, cure: String): Findings =
    if (condition) problem(what, cure) else Findings()

  def all(findings: Findings*): Findings = findings.foldLeft(Findings())(_ ++ _)
}

/** Prints the findings about one process. */
private[firesteel] final case class Section(title: String, findings: Findings) {
  def text: String = {
    val problems = findings.problems.flatMap(it => Seq("PROBLEM" -> it.what, "cure" -> it.cure))
    val rows = (findings.facts ++ problems).map { case (name, value) => f"  $name%-18s$value" }
    (title +: rows).mkString("", "\n", "\n")
  }
}
