"""Follows each way to install, outside the checkout."""

import re
import sysconfig
import zipfile

import pytest

from api.builds import ROOT, SPARK_3, SPARK_4, VERSION
from api.users import JOBS, User, template

EXECUTORS = "local-cluster[2,1,1024]"


def fit_with_no_setting(user, build, master, order="import-first"):
    zipfile.ZipFile(user.home / "other.jar", "w").close()
    output = user.run(build, "python", JOBS / "installed.py", master, order)
    assert f"ranks={1 if master == 'local[2]' else 2} " in output


def test_the_wheel_needs_no_setting(user, cluster):
    fit_with_no_setting(user, SPARK_3, cluster.url)


@pytest.mark.soak
@pytest.mark.parametrize(
    ("build", "master", "order"),
    [
        (SPARK_3, "local[2]", "import-first"),
        (SPARK_3, EXECUTORS, "session-first"),
        (SPARK_4, "local[2]", "session-first"),
        (SPARK_4, EXECUTORS, "import-first"),
    ],
)
def test_the_wheel_on_any_master_and_in_a_running_session(user, build, master, order):
    fit_with_no_setting(user, build, master, order)


def test_the_wheel_has_one_version_and_both_jars(wheel, user):
    assert wheel.name == f"firesteel-{VERSION}-py3-none-any.whl"
    assert user.run(SPARK_3, "firesteel", "--version") == f"firesteel {VERSION}\n"
    for build in (SPARK_3, SPARK_4):
        assert f"/firesteel/_jars/{build.jar.name}" in user.run(build, "firesteel", "conf")


@pytest.mark.soak
def test_the_lines_of_conf_speed_up_the_java_example_despite_its_own_options(user, cluster):
    conf = user.run(SPARK_3, "firesteel", "conf") + template("standalone", SPARK_3)
    points = user.home / "points.csv"
    points.write_text("".join(f"{i % 2 * 100}, {i % 4}\r\n" for i in range(200)) + "\r\n")
    output = user.run(
        SPARK_3,
        *("spark-submit", "--master", cluster.url, "--driver-java-options", "-XX:+UseSerialGC"),
        *("--class", "examples.UnchangedJob", SPARK_3.examples_jar, points, "2"),
        conf=conf,
    )
    assert len(re.findall("Firesteel k-means: ", output)) == 2
    assert set(re.findall("^centre (.*)", output, re.MULTILINE)) == {"[0.0,1.0]", "[100.0,2.0]"}


@pytest.mark.soak
def test_the_fit_command_finds_pyspark_in_sparks_home_and_shows_warnings(user):
    (user.home / "shops.csv").write_text("x\n0\n1\n10\n11\n")
    output = user.run(
        SPARK_3,
        *("firesteel", "fit", "shops.csv", "--k", "2", "--conf", "spark.firesteel.strikt=true"),
        PYTHONPATH=sysconfig.get_path("purelib"),
    )
    assert "Did you mean spark.firesteel.strict?" in output
    assert "log level" not in output and "NativeCodeLoader" not in output
    assert "Silhouette: 0.99" in (user.home / "shops-kmeans/report.html").read_text()


@pytest.mark.soak
def test_the_commands_bring_their_jar_to_a_cluster_of_spark_4(user):
    (user.home / "bars.csv").write_text("x,kind\n0,a\n2,a\n10,b\n12,b\n")
    shared = ("--add-distance", "--master", "local-cluster[1,1,1024]")
    for command in (
        ("fit", "bars.csv", "--k", "2", "--categorical", "kind"),
        ("predict", "bars-kmeans", "bars.csv", "--output", "scored.csv"),
    ):
        path = sysconfig.get_path("purelib")
        output = user.run(SPARK_4, "firesteel", *command, *shared, PYTHONPATH=path)
        assert "WARN" not in output
    assert re.findall(",([^,]+)\n", (user.home / "scored.csv").read_text())[1:] == ["1.0"] * 4


@pytest.mark.parametrize("command", ["conf", "doctor"])
def test_a_spark_that_cannot_be_used_is_named(user, command, tmp_path):
    def complaint():
        return user.run(SPARK_3, "firesteel", command, status=1, SPARK_HOME=str(tmp_path))

    assert complaint().startswith(f"firesteel: There is no Spark in {tmp_path}")
    (tmp_path / "jars").mkdir()
    (tmp_path / "jars/spark-core_2.13-3.5.1.jar").touch()
    assert "but this is Spark 3.5.1 with Scala 2.13" in complaint()


@pytest.mark.soak
def test_the_doctor_takes_spark_submits_options_and_gives_its_verdict(user):
    doctor = ("firesteel", "doctor", "--master")
    assert "all-reduce" in user.run(SPARK_4, *doctor, EXECUTORS)
    misspelt = ("--conf", "spark.firesteel.strikt=true")
    assert "Did you mean" in user.run(SPARK_3, *doctor, "local", *misspelt, status=1)


@pytest.mark.soak
@pytest.mark.parametrize("build", [SPARK_3, SPARK_4], ids=["3.5", "4"])
def test_packages_brings_the_jar_and_nothing_else(build, tmp_path):
    build.run("make", "repository", f"DIST={tmp_path}", MAKEFLAGS="")
    without_wheel = User(tmp_path, None)
    output = without_wheel.run(
        build,
        *("spark-submit", "--master", EXECUTORS, "--repositories", (tmp_path / "maven").as_uri()),
        *("--packages", f"firesteel:firesteel-spark{build.line}_{build.scala}:{VERSION}"),
        *("--conf", f"spark.jars.ivy={tmp_path}/ivy"),
        *(JOBS / "installed.py", EXECUTORS, "import-first"),
        # Spark would ask the public repositories first.
        DEFAULT_ARTIFACT_REPOSITORY=(tmp_path / "nothing").as_uri(),
    )
    assert "ranks=2 " in output
    assert [jar.name for jar in tmp_path.glob("ivy/jars/*")] == [f"firesteel_{build.jar.name}"]


@pytest.mark.soak
def test_pip_builds_the_last_commit_from_a_git_url(tmp_path):
    user = User(tmp_path, f"git+{ROOT.as_uri()}")
    fit_with_no_setting(user, SPARK_3, "local[2]")
    fit_with_no_setting(user, SPARK_4, EXECUTORS)


@pytest.mark.soak
def test_dist_has_libraries_for_both_processors(tmp_path):
    SPARK_3.run("make", "dist", f"DIST={tmp_path}", MAKEFLAGS="", timeout=3600)
    with zipfile.ZipFile(tmp_path / f"firesteel-{VERSION}-py3-none-any.whl") as wheel:
        for build in (SPARK_3, SPARK_4):
            jar = tmp_path / build.jar.name
            assert wheel.read(f"firesteel/_jars/{jar.name}") == jar.read_bytes()
            for arch, elf_machine in {"x86_64": 62, "aarch64": 183}.items():
                library = zipfile.Path(jar, f"firesteel/native/linux-{arch}/libfiresteel.so")
                code = library.read_bytes()
                assert int.from_bytes(code[18:20], "little") == elf_machine
                assert max(map(int, re.findall(rb"GLIBC_2\.(\d+)", code))) <= 17
