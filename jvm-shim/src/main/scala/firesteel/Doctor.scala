package firesteel

import org.apache.spark.{SparkConf, SparkContext}

import firesteel.doctor.Examination

/**
 * Checks a cluster: `spark-submit --class firesteel.Doctor JAR`, with the options of a real job.
 *
 * It prints what it finds on each executor, and each problem with its cure. It exits with 1 if there
 * is a problem.
 */
object Doctor extends NeedsItsSpark {
  def main(arguments: Array[String]): Unit = {
    val conf = new SparkConf()
      .setIfMissing("spark.app.name", "Firesteel doctor")
      .setIfMissing("spark.scheduler.minRegisteredResourcesRatio", "1")
    val context = new SparkContext(conf)
    val sections =
      try new Examination(context).run()
      finally context.stop()
    val problems = sections.map(_.findings.problems.length).sum
    sections.foreach(section => println(section.text))
    println(if (problems == 0) "No problems found." else s"Problems found: $problems.")
    if (problems > 0) sys.exit(1)
  }
}
