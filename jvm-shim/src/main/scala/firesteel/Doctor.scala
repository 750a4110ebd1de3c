package firesteel

import firesteel.doctor.Examination

/**
 * Checks a cluster: `spark-submit --class firesteel.Doctor JAR`, with the options of a real job.
 *
 * It prints what it finds on each executor, and each problem with its cure. It exits with 1 if there
 * is a problem.
 */
object Doctor {

  // Until the examination, this calls only Java, which links even on the wrong Scala version.
  def main(arguments: Array[String]): Unit = {
    val wrongJar = SparkLine.problem()
    if (!wrongJar.isEmpty) System.out.println("PROBLEM  ".concat(wrongJar))
    val problems = if (wrongJar.isEmpty) Examination.runAndPrint() else 1
    if (problems == 0) System.out.println("No problems found.")
    else {
      System.out.println(String.format("Problems found: %s.", Integer.valueOf(problems)))
      System.exit(1)
    }
  }
}
