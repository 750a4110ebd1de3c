"""Plays a user outside the checkout, whose environment has PySpark and what pip installed."""

import os
import subprocess
import sys
import sysconfig
import venv

from api.builds import ROOT
from harness.cluster import QUICK_JVM

JOBS = ROOT / "tests/api/jobs"

# These only keep a test short and show Firesteel's log lines. Nothing here sets Firesteel up.
TEST_DEFAULTS = f"""\
spark.ui.enabled false
spark.sql.shuffle.partitions 1
spark.firesteel.strict true
spark.executor.cores 1
spark.cores.max 2
spark.scheduler.minRegisteredResourcesRatio 1
spark.executor.extraJavaOptions {QUICK_JVM}
spark.driver.extraJavaOptions {QUICK_JVM}
"""


def template(name, build):
    """Returns a template's text, with the place of the jar filled in."""
    text = (ROOT / f"conf-templates/{name}.conf").read_text()
    return text.replace("/opt/firesteel", str(build.jar.parent))


def write_conf(directory, lines=""):
    """Makes `directory` a SPARK_CONF_DIR."""
    (directory / "spark-defaults.conf").write_text(TEST_DEFAULTS + lines)
    logging = (ROOT / "spark-examples/log4j2.properties").read_text()
    (directory / "log4j2.properties").write_text(logging)
    return str(directory)


class User:
    # The user's environment borrows NumPy and the other packages from ours.
    packages = sysconfig.get_path("purelib")

    def __init__(self, home, requirement):
        self.home = home
        # The path has a space, since Spark and the JVM each have their own quoting.
        self.bin = home / "my env/bin"
        venv.create(self.bin.parent, symlinks=True)
        pip = [sys.executable, "-m", "pip", "--python", self.bin / "python"]
        if requirement:
            subprocess.run([*pip, "install", "--quiet", "--no-deps", requirement], check=True)

    def run(self, build, *command, conf="", status=0, **environment):
        """Runs `command` with `conf` in spark-defaults.conf, and returns all that it printed."""
        result = subprocess.run(
            command,
            env={
                "HOME": str(self.home),
                "PATH": f"{self.bin}:{build.spark_home}/bin:{os.environ['PATH']}",
                "PYTHONPATH": f"{build.spark_home.parent}:{self.packages}",
                "SPARK_CONF_DIR": write_conf(self.home, conf),
                "SPARK_LOCAL_IP": "127.0.0.1",
                **environment,
            },
            cwd=self.home,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
        )
        print(result.stdout)
        assert result.returncode == status
        return result.stdout
