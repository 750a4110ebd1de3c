"""Tests the command as a process: its ports, its files' modes, and a closed standard output."""

import os
import re
import stat
import subprocess
import sys

import pytest

from api.builds import ROOT, SPARK_3, SPARK_4
from harness.cluster import QUICK_JVM
from harness.network import Network, needs_root

# This runs the command, and a shell command just before the results are moved into place.
WATCHED_COMMAND = """
import subprocess, sys
from pyspark import SparkContext
from firesteel._cli import main, storage

def look_and_move(*arguments, move=storage.Storage.move):
    storage.Storage.move = move
    context = SparkContext._active_spark_context
    secured = context.getConf().get("spark.authenticate") == "true"
    with open("../seen", "w") as seen:
        print(f"authenticated={secured} ui={context.uiWebUrl}", file=seen, flush=True)
        subprocess.run(sys.argv[1], shell=True, stdout=seen, check=True)
    move(*arguments)

storage.Storage.move = look_and_move
sys.exit(main(sys.argv[2:]))
"""
FIT = ("fit", "in.csv", "--k", "2", "--no-auto")
PREDICT = ("predict", "in-kmeans", "in.csv", "--output", "out.csv")


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home/tmp").mkdir(0o700, parents=True)
    (tmp_path / "home/in.csv").write_text("id,x\n1,0\n2,1\n3,10\n4,11\n")
    (tmp_path / "home/in.csv").chmod(0o600)
    return tmp_path / "home"


def run(build, home, look, *arguments, within=(), **options):
    """Runs the command, and returns what the shell command `look` printed meanwhile.

    Spark is held to loopback by SPARK_LOCAL_IP, except `within` a network namespace.
    """
    environment = os.environ | {
        "SPARK_HOME": str(build.spark_home),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYTHONPATH": f"{ROOT / 'python'}:{build.spark_home.parent}",
        "PYSPARK_SUBMIT_ARGS": f"--jars '{build.jar}' pyspark-shell",
        "SPARK_SUBMIT_OPTS": f"{QUICK_JVM} -Djava.io.tmpdir={home}/tmp",
    }
    if within:
        del environment["SPARK_LOCAL_IP"]
    command = [*within, sys.executable, "-c", WATCHED_COMMAND, look, *arguments]
    subprocess.run(command, cwd=home, env=environment, check=True, timeout=300, **options)
    return (home.parent / "seen").read_text()


@pytest.mark.parametrize(
    ("build", "umask", "commands"),
    [
        pytest.param(SPARK_3, 0o077, [FIT], id="private"),
        pytest.param(SPARK_4, 0o007, [FIT, PREDICT], id="group", marks=pytest.mark.soak),
    ],
)
def test_the_results_are_written_with_the_umask_though_nobody_reads_the_output(
    build, umask, commands, home
):
    reading, writing = os.pipe()
    os.close(reading)
    # Spark copies a jar with its mode, into a folder that is private.
    look = f"find . -mindepth 1 -perm /{umask:o} -not -name '*.jar'"
    # Whatever the umask, the folder of Spark's shuffles is private.
    look += "; stat --format=%a tmp/blockmgr-*"
    with open(writing, "w") as pipe:
        for command in commands:
            seen = run(build, home, look, *command, umask=umask, stdout=pipe, stderr=pipe)
            assert seen == "authenticated=True ui=None\n700\n"
    results = [*home.glob("out.csv"), home / "in-kmeans", *(home / "in-kmeans").rglob("*")]
    assert home / "in-kmeans/report.html" in results
    for path in results:
        assert stat.S_IMODE(path.stat().st_mode) == (0o777 if path.is_dir() else 0o666) & ~umask


@needs_root
@pytest.mark.soak
@pytest.mark.parametrize("build", [SPARK_3, SPARK_4], ids=["3.5", "4"])
def test_a_local_run_listens_only_on_loopback_unless_the_user_says_otherwise(build, home):
    with Network(hosts=1) as network:
        [host] = network.hosts
        (home / "hosts").write_text(f"127.0.0.1 localhost\n{host.address} {os.uname().nodename}\n")
        # `ip netns exec` gives the command mounts of its own.
        within = host.command("sh", "-ec", 'mount --bind hosts /etc/hosts; exec "$@"', "sh")

        def listeners(*arguments):
            seen = run(build, home, "ss -Hlntu", *arguments, within=within)
            return seen.partition("\n")[0], set(re.findall(r"([\d.]+|\*|::)\]?:\d+ ", seen))

        for command in (FIT, PREDICT):
            assert listeners(*command) == ("authenticated=True ui=None", {"127.0.0.1"})
        own = [f"spark.driver.bindAddress={host.address}", "spark.authenticate=false"]
        seen = listeners(*PREDICT, "--overwrite", *(f"--conf={each}" for each in own))
        assert seen == ("authenticated=False ui=None", {"127.0.0.1", host.address})
