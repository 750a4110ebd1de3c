"""The way from Python to Firesteel's classes in the driver's JVM."""

from typing import Any

from py4j.java_gateway import JavaClass
from pyspark import SparkContext


def package() -> Any:
    """Return the JVM's `firesteel` package, or say why it cannot be used."""
    jvm = SparkContext._jvm
    if jvm is None:
        raise RuntimeError("Firesteel needs a SparkSession with a JVM. Create one first.")
    spark_line = jvm.firesteel.SparkLine
    if not isinstance(spark_line, JavaClass):
        raise RuntimeError(
            "Firesteel's jar is not on Spark's class path. Start Spark with --jars JAR, "
            "or set spark.jars before the first SparkSession is created."
        )
    problem = spark_line.problem()
    if problem:
        raise RuntimeError(problem)
    return jvm.firesteel
