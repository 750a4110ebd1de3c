"""`firesteel conf` keeps the Java options that are there. Spark's own launcher is the judge."""

import pytest

from api.builds import SPARK_3

KEY = "spark.driver.defaultJavaOptions"
OTHER_AGENT = "-javaagent:/opt/firesteel-spark/jmx.jar=8080:jmx.yaml"
LAUNCHER = f'java -cp "{SPARK_3.spark_home}/jars/*" org.apache.spark.launcher.Main'


@pytest.fixture
def shell(user, tmp_path):
    return lambda script: user.run(
        SPARK_3,
        *("sh", "-ec", script),
        SPARK_CONF_DIR=str(tmp_path),
        SPARK_HOME=str(SPARK_3.spark_home),
        SPARK_SCALA_VERSION=SPARK_3.scala,
        LC_ALL="C.UTF-8",
    )


def drivers_options(shell):
    """Returns the driver's agents, and its other options that come from the tests."""
    words = shell(f"{LAUNCHER} org.apache.spark.deploy.SparkSubmit --class Job job.jar").split("\0")
    agents = [word for word in words if word.startswith("-javaagent:")]
    return agents, [word for word in words if word.startswith("-Dmy.")]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("", []),
        (f"{KEY} -Dmy.zone=UTC", ["-Dmy.zone=UTC"]),
        (f"{KEY}=-Dmy.a=1\r\n  {KEY} : -Dmy.b=2 \r\n#{KEY} -Dmy.c=3\r\n", ["-Dmy.b=2"]),
        (
            f"{KEY} -Dmy.a=1 \\\n    -Dmy.b=x\\\n  y\nother \\\n{KEY} -Dmy.c=3\\",
            ["-Dmy.a=1", "-Dmy.b=xy"],
        ),
        (
            f"# note \\\n{KEY}\t'-Dmy.dir=C:\\\\a b' -Dmy.who=Zoë\\u0041\n",
            ["-Dmy.dir=C:\\a b", "-Dmy.who=ZoëA"],
        ),
        (
            f"{KEY} -Dmy.a=1 -javaagent:/old/firesteel-spark3.5_2.12-0.1.0.jar -Dmy.b=2\n",
            ["-Dmy.a=1", "-Dmy.b=2"],
        ),
        (
            f'{KEY} "-Dmy.a=1 2" "-javaagent:/o ld/firesteel-spark4_2.13-0.2.0.jar"\n',
            ["-Dmy.a=1 2"],
        ),
        (f'{KEY} -Dmy.a=1\n{KEY} -javaagent:"/o ld/firesteel-spark4_2.13-0.2.0.jar"', ["-Dmy.a=1"]),
    ],
    ids=["empty", "no newline", "several", "continued", "escapes", "upgrade", "quoted", "hidden"],
)
def test_appending_keeps_the_options_and_a_second_time_changes_nothing(
    shell, tmp_path, text, options
):
    defaults = tmp_path / "spark-defaults.conf"
    defaults.write_bytes(text.encode())
    shell(f"firesteel conf >> '{defaults}'")
    once = defaults.read_bytes()
    [agent], found = drivers_options(shell)
    assert agent.endswith(f"/firesteel/_jars/{SPARK_3.jar.name}") and "my env" in agent
    assert found == options
    shell(f"firesteel conf >> '{defaults}'")
    assert defaults.read_bytes() == once


def test_through_a_pipe_it_keeps_the_options_of_sparks_own_file(shell, tmp_path):
    defaults = tmp_path / "spark-defaults.conf"
    defaults.write_text(f"{KEY} {OTHER_AGENT} -Dmy.zone=UTC\n")
    for _ in range(2):
        shell(f"firesteel conf | tee -a '{defaults}'")
        (profiler, ours), options = drivers_options(shell)
        assert (profiler, options) == (OTHER_AGENT, ["-Dmy.zone=UTC"])
        assert ours.endswith(SPARK_3.jar.name)


def test_another_file_keeps_its_own_options(shell, tmp_path):
    (tmp_path / "spark-defaults.conf").write_text(f"{KEY} -Dmy.here=1\n")
    other = tmp_path / "other.conf"
    other.write_text(f"{KEY} -Dmy.there=1\n")
    shell(f"firesteel conf >> '{other}'")
    other.replace(tmp_path / "spark-defaults.conf")
    assert drivers_options(shell)[1] == ["-Dmy.there=1"]
