"""Finds the user's Spark, and the wheel's jar for it. Nothing here imports PySpark."""

import importlib.util
import os
import re
import shutil
import sys
from pathlib import Path

from firesteel import __version__

_JARS = Path(__file__).with_name("_jars")


class InstallationError(RuntimeError):
    """Says what the user must install or set."""


def jar_for(spark: str, scala: str) -> Path:
    """Return the jar for these versions of Spark and Scala."""
    if spark.startswith("3.5.") and scala.startswith("2.12"):
        line = "spark3.5_2.12"
    elif spark.startswith("4.") and scala.startswith("2.13"):
        line = "spark4_2.13"
    else:
        raise InstallationError(
            "Firesteel needs Spark 3.5 with Scala 2.12, or Spark 4 with Scala 2.13, "
            f"but this is Spark {spark} with Scala {scala}."
        )
    jar = _JARS / f"firesteel-{line}-{__version__}.jar"
    if not jar.is_file():
        raise InstallationError(
            "Firesteel's jar is not on Spark's class path, and this copy of the Python package "
            f"does not carry one. Install the wheel, or start Spark with --jars {jar.name}."
        )
    return jar


def jar_for_home(home: Path) -> Path:
    """Return the jar for the Spark that is installed in `home`."""
    for core in home.glob("jars/spark-core_*.jar"):
        match = re.fullmatch(r"spark-core_([\d.]+)-(.+)", core.stem)
        if match:
            return jar_for(spark=match[2], scala=match[1])
    raise InstallationError(f"There is no Spark in {home}: it lacks jars/spark-core_*.jar.")


def spark_home() -> Path:
    """Return SPARK_HOME, or else the Spark that pip installed, or else the one on the PATH."""
    if os.environ.get("SPARK_HOME"):
        return Path(os.environ["SPARK_HOME"]).absolute()
    pyspark = importlib.util.find_spec("pyspark")
    if pyspark and pyspark.origin and Path(pyspark.origin).with_name("jars").is_dir():
        return Path(pyspark.origin).parent
    submit = shutil.which("spark-submit")
    if submit:
        return Path(submit).resolve().parents[1]
    raise InstallationError("Spark was not found. Set SPARK_HOME, or run: pip install pyspark")


def make_pyspark_importable() -> None:
    """Put PySpark on Python's path if pip did not install it, from where Spark's home has it."""
    if importlib.util.find_spec("pyspark") is None:
        home = spark_home()
        os.environ["SPARK_HOME"] = str(home)
        sys.path.extend(map(str, home.glob("python/lib/*.zip")))
