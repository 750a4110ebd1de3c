"""Runs the doctor by spark-submit, as a user would."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import Cluster
from harness.cluster import QUICK_JVM

TWO_EXECUTORS = {
    "spark.executor.cores": 1,
    "spark.cores.max": 2,
    "spark.executor.extraJavaOptions": f"{QUICK_JVM} -Xcheck:jni",
}


def doctor(master, conf, prefix=(), java_options=""):
    """Returns the exit status, and the report's sections with their spaces folded."""
    command = [*prefix, Path(os.environ["SPARK_HOME"], "bin/spark-submit"), "--master", master]
    for name, value in {"spark.ui.enabled": "false", **conf}.items():
        command += ["--conf", f"{name}={value}"]
    command += [
        "--driver-java-options",
        f"{QUICK_JVM} {java_options}",
        "--class",
        "firesteel.Doctor",
    ]
    ended = subprocess.run(
        [*command, os.environ["FIRESTEEL_JAR"]], stdout=subprocess.PIPE, text=True, timeout=180
    )
    return ended.returncode, re.sub(" +", " ", ended.stdout).strip().split("\n\n")


def test_a_healthy_cluster_is_described(cluster):
    status, (driver, *executors, verdict) = doctor(cluster.url, TWO_EXECUTORS)
    assert (status, verdict, len(executors)) == (0, "No problems found.", 2)
    assert "exchange ucx" in driver
    assert "by import yes" in driver and "by the agent no" in driver
    rows = [
        r"versions Firesteel \d\S+, Spark \d\S+, Java \d\S+, Linux",
        r"instruction sets .*portable",
        r"cores 1 from Spark, \d+ usable, affinity \d",
        r"native memory \d+ MiB",
        r"limits open files \d+, locked memory (\d+|unlimited), /dev/shm \d+ MiB free",
        r"UCX 1\.22\.0, bundled",
        r"transports posix/memory\n",
        r"all-reduce 2 ranks over posix/memory.*: 8 KiB in [\d.]+ ms, .* 8 MiB in [\d.]+ ms",
    ]
    for executor in executors:
        assert not [row for row in rows if not re.search(row, executor)], executor


@pytest.mark.soak
def test_a_secured_cluster_is_examined_over_tls(tmp_path):
    secured = {"spark.authenticate": "true", "spark.authenticate.secret": "only-for-this-test"}
    with Cluster(tmp_path, cores=2, conf=secured) as cluster:
        status, (driver, *executors, _) = doctor(cluster.url, TWO_EXECUTORS | secured)
    assert (status, len(executors)) == (0, 2)
    assert "exchange tls, because Spark authenticates its connections" in driver
    assert all("all-reduce 2 ranks over tls/tcp" in one and "UCX" not in one for one in executors)


@pytest.mark.soak
def test_executors_that_cannot_reach_each_other_are_named(cluster):
    conf = {**TWO_EXECUTORS, "spark.firesteel.ucx.transports": "self"}
    conf["spark.firesteel.pca.enabled"] = "false"
    agent = f"-javaagent:{os.environ['FIRESTEEL_JAR']}"
    status, (driver, first, second, verdict) = doctor(cluster.url, conf, java_options=agent)
    assert "by the agent yes" in driver and "switched off pca" in driver
    assert (status, verdict) == (1, "Problems found: 2.")
    assert re.search("PROBLEM the all-reduce failed: executor 1 is unreachable.*\n cure ", first)
    assert re.search("PROBLEM the all-reduce failed: executor 0 is unreachable.*\n cure ", second)


def test_each_problem_comes_with_its_cure():
    conf = {"spark.firesteel.ucx.transports": "nonesuch", "spark.firesteel.strikt": "true"}
    conf["spark.firesteel.enabled"] = "false"
    one_core = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    status, (driver, executor, verdict) = doctor("local[2]", conf, one_core)
    assert (status, verdict) == (1, "Problems found: 4.")
    assert "no job would use Firesteel, because spark.firesteel.enabled is false" in driver
    assert "exchange tls, because UCX cannot start" in driver
    assert re.search("Did you mean spark.firesteel.strict.\n cure Correct", driver)
    assert re.search("2 cores, but it may run on only 1\n cure .*taskset", executor)
    assert re.search("'nonesuch' is not available.*\n cure .*ucx.transports", executor)
