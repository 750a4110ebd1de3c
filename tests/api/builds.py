"""Finds the jars and the Sparks that `make test` has set up, and runs programs on them."""

import os
import re
import subprocess
import tomllib
from dataclasses import dataclass
from pathlib import Path

from harness.cluster import QUICK_JVM

ROOT = Path(__file__).parents[2]
VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]

# This finds skips in the summary of a ScalaTest or a pytest that runs within a test, where they
# would pass unseen.
SKIPS = re.compile(
    r"^Tests: .*(canceled|ignored|pending) [1-9]|^=+ .*\d (skipped|xfailed)", re.MULTILINE
)


@dataclass(frozen=True)
class Build:
    line: str
    scala: str
    spark_variable: str

    @property
    def jar(self):
        name = f"firesteel-spark{self.line}_{self.scala}-{VERSION}.jar"
        return ROOT / f"jvm-shim/target/spark{self.line}" / name

    @property
    def tests_jar(self):
        return self.jar.with_stem(f"{self.jar.stem}-tests")

    @property
    def examples_jar(self):
        return self.jar.with_stem(f"{self.jar.stem}-examples")

    @property
    def spark_home(self):
        makefile = (ROOT / "Makefile").read_text()
        version = re.search(rf"^{self.spark_variable} := (.*)", makefile, re.MULTILINE)[1]
        return ROOT / f".cache/spark-{version}/pyspark"

    def run(self, *command, timeout=600, **environment):
        """Run a command with this Spark and this jar in its environment; return all it printed."""
        result = subprocess.run(
            command,
            env=os.environ
            | {"SPARK_HOME": str(self.spark_home), "FIRESTEEL_JAR": str(self.jar)}
            | {"PYTHONPATH": str(self.spark_home.parent)}
            | environment,
            cwd=ROOT,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=timeout,
        )
        print(result.stdout)
        assert result.returncode == 0
        assert not SKIPS.search(result.stdout)
        return result.stdout

    def submit(self, *arguments):
        """Run a short job on a local master, with Firesteel's log lines in the output."""
        logging = ROOT / "spark-examples/log4j2.properties"
        return self.run(
            self.spark_home / "bin/spark-submit",
            *("--master", "local[2]", "--conf", "spark.ui.enabled=false"),
            *("--conf", "spark.sql.shuffle.partitions=1"),
            *("--driver-java-options", f"{QUICK_JVM} -Dlog4j2.configurationFile={logging}"),
            *arguments,
        )


SPARK_3 = Build("3.5", "2.12", "SPARK_3")
SPARK_4 = Build("4", "2.13", "SPARK_4")
OLDEST_SPARK_4 = Build("4", "2.13", "OLDEST_SPARK_4")
