"""Tests each way to install, with `spark-submit` to YARN and to a master in cluster mode."""

import re

import pytest

from api.builds import SPARK_3, SPARK_4
from api.users import JOBS, User, template
from harness import Yarn, eventually, needs_root

pytestmark = pytest.mark.soak

OVER_UCX = r"Firesteel k-means: .* exchange=ucx .* ranks=2 "
STOCK, OURS = "pyspark.ml.clustering", "firesteel.ml.clustering"
# Spark opens these packages to every JVM that it starts, except a driver on a standalone worker.
OPENS = " ".join(
    f"--add-opens=java.base/{package}=ALL-UNNAMED"
    for package in ("java.lang", "java.lang.invoke", "java.nio", "java.util", "sun.nio.ch")
)


@pytest.fixture(scope="module")
def yarn(tmp_path_factory):
    with Yarn(tmp_path_factory.mktemp("yarn")) as yarn:
        yield yarn


@pytest.fixture(scope="module")
def user_without_wheel(tmp_path_factory):
    return User(tmp_path_factory.mktemp("home"), None)


@needs_root
@pytest.mark.parametrize("mode", ["client", "cluster"])
@pytest.mark.parametrize(
    ("build", "route"),
    [(SPARK_3, "agent"), (SPARK_3, "jars"), (SPARK_3, "wheel"), (SPARK_4, "agent")],
    ids=["agent", "jars", "wheel", "agent-on-spark-4"],
)
def test_on_yarn(yarn, request, build, route, mode):
    user = request.getfixturevalue("user" if route == "wheel" else "user_without_wheel")
    settings = yarn.conf | {
        "spark.yarn.jars": f"local:{build.spark_home}/jars/*",
        "spark.pyspark.python": user.bin / "python",
        "spark.yarn.appMasterEnv.PYTHONPATH": user.packages,
    }
    conf = "".join(f"{key} {value}\n" for key, value in settings.items())
    conf += template("yarn", build)
    if route == "agent":
        conf += f"spark.driver.defaultJavaOptions -javaagent:{build.jar}\n"
    options = ["--jars", build.jar, "--py-files", build.jar] if route == "jars" else []
    before = yarn.applications
    output = user.run(
        build,
        *yarn.head.command("spark-submit", "--master", "yarn", "--deploy-mode", mode, *options),
        *(JOBS / "deployed.py", STOCK if route == "agent" else OURS),
        conf=conf,
        YARN_CONF_DIR=yarn.environment["YARN_CONF_DIR"],
    )
    [application] = yarn.applications - before
    output = yarn.output(application) if mode == "cluster" else output
    assert re.search(OVER_UCX, output)
    assert "The model is stock's" in output


@pytest.mark.parametrize("route", ["agent", "jars"])
def test_on_a_standalone_master_in_cluster_mode(user_without_wheel, cluster, route):
    """Submits no Python job, since a standalone master has no cluster mode for Python."""
    user, build = user_without_wheel, SPARK_3
    points = user.home / "points.csv"
    points.write_text("".join(f"{i % 2 * 100}, {i % 4}\n" for i in range(200)))
    if route == "agent":
        options = ["--driver-java-options", f"{OPENS} -javaagent:{build.jar}"]
        job = ["--class", "examples.UnchangedJob", build.examples_jar, points, "2"]
        expected = ["centre [0.0,1.0]", "centre [100.0,2.0]"]
    else:
        options = ["--driver-java-options", OPENS, "--jars", build.jar]
        job = ["--class", "firesteel.runtime.SubmittedFit", build.tests_jar]
        expected = ["sizes 10, 90"]
    before = {*cluster.directory.glob("work/driver-*")}
    user.run(
        build,
        *("spark-submit", "--master", cluster.url, "--deploy-mode", "cluster", *options, *job),
        conf="spark.standalone.submit.waitAppCompletion true\n",
    )
    [directory] = eventually(
        lambda: {*cluster.directory.glob("work/driver-*")} - before, "a driver"
    )
    output = "".join(path.read_text() for path in directory.glob("std*"))
    assert re.search(OVER_UCX, output)
    assert all(line in output for line in expected)
