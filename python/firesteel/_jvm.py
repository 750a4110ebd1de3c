"""Leads from Python to Firesteel's classes in the driver's JVM.

The wheel's jar joins the class loader that `--jars` fills, so no setting is needed and a running
session is as good as a new one. From there the jar sends itself to the executors.
"""

import contextlib
import functools
from pathlib import Path
from typing import Any, List, Sequence

from py4j.java_gateway import JavaClass, is_instance_of
from pyspark import SparkContext
from pyspark.ml.util import MLReader
from pyspark.sql.utils import is_remote

from firesteel._installation import InstallationError, jar_for


def package() -> Any:
    """Return the JVM's `firesteel` package, or say why it cannot be used."""
    if is_remote():
        raise RuntimeError(
            "A Spark Connect client has no JVM for Firesteel. Use the classes of pyspark.ml, "
            "and start the server with Firesteel's jar and "
            "spark.connect.ml.backend.classes=firesteel.connect.MLBackend."
        )
    jvm = SparkContext._jvm
    if jvm is None:
        raise RuntimeError("Firesteel needs a SparkSession with a JVM. Create one first.")
    _provide_jar(jvm)
    problem = jvm.firesteel.SparkLine.problem()
    if problem:
        raise RuntimeError(problem)
    return jvm.firesteel


def scala_object(parent: Any, name: str) -> Any:
    """Return a Scala object of a JVM package, to call methods that Java does not see as static."""
    return getattr(getattr(parent, f"{name}$"), "MODULE$")


def array(element: str, values: Sequence[object]) -> Any:
    """Return a Java array, whose elements are of the class or primitive type `element`."""
    gateway: Any = SparkContext._gateway
    result = gateway.new_array(getattr(gateway.jvm, element), len(values))
    result[:] = values
    return result


def local_directories(spark: Any) -> List[str]:
    """Return the driver's folders for shuffles. On Spark 4, py4j needs our bridge to get them."""
    package()
    bridge = spark._jvm.org.apache.spark.firesteelbridge.CoreBridge
    return list(bridge.localDirectories(spark._jsc.sc().env()))


def _provide_jar(jvm: Any) -> None:
    """Add the wheel's jar to the JVM, unless Spark was started with a jar of Firesteel's."""
    if not isinstance(jvm.firesteel.SparkLine, JavaClass):
        spark = jvm.org.apache.spark.package.SPARK_VERSION()
        _add_to_class_path(jvm, jar_for(spark, jvm.scala.util.Properties.versionNumberString()))


def _add_to_class_path(jvm: Any, jar: Path) -> None:
    # All of the driver's threads see the outermost of Spark's loaders.
    outermost = None
    loader = jvm.Thread.currentThread().getContextClassLoader()
    while loader is not None:
        if is_instance_of(
            SparkContext._gateway, loader, "org.apache.spark.util.MutableURLClassLoader"
        ):
            outermost = loader
        loader = loader.getParent()
    if outermost is None:
        raise InstallationError(
            "Firesteel's jar cannot be added to this JVM, which spark-submit did not start. "
            f"Restart it with {jar} on its class path."
        )
    outermost.addURL(jvm.java.net.URL(jar.as_uri()))


def _provide_jar_to_readers() -> None:
    """Let `Pipeline.load` and the like find our estimator after a mere import.

    They ask the JVM for the class before any code of ours has run, and at import there may be no
    JVM yet. PySpark has no hook for the start of a session or for a load. Starting the JVM here
    would void the builder's `spark.driver.memory`, and a class path in the environment would reach
    child processes and override `--jars`. So this wraps the constructor of the public base class
    of all readers, and assumes nothing about its arguments.
    """
    construct = MLReader.__init__

    @functools.wraps(construct)
    def construct_and_provide(*arguments: Any, **options: Any) -> None:
        construct(*arguments, **options)
        if SparkContext._jvm is not None:
            # The reader may be loading nothing of ours, and a use of Firesteel raises this again.
            with contextlib.suppress(InstallationError):
                _provide_jar(SparkContext._jvm)

    MLReader.__init__ = construct_and_provide  # type: ignore[method-assign]


_provide_jar_to_readers()
