"""Tests PySpark when it is set up as the manual says, with `--jars JAR --py-files JAR`."""

import re
import zipfile

import pytest

from api.builds import ROOT, SPARK_3, SPARK_4

JOBS = ROOT / "tests/api/jobs"
COMMAND = sorted(JOBS.glob("fit_command*.py"))
QUICK = ("-m", "not soak")


def submit(build, job, *arguments, jar=None):
    jar = jar or build.jar
    return build.submit("--jars", jar, "--py-files", jar, JOBS / job, *arguments)


def test_the_class_is_a_drop_in_on_spark_3_and_its_model_needs_only_stock_spark(tmp_path):
    names = ("exploring.py", "interrupting.py", "quantizing.py", "saved_files.py")
    submit(SPARK_3, "drop_in.py", tmp_path, *(JOBS / name for name in names), *COMMAND, *QUICK)
    SPARK_3.submit(JOBS / "without_firesteel.py", tmp_path)


def test_the_class_is_a_drop_in_on_spark_4(tmp_path):
    more = (JOBS / name for name in ("interrupting.py", "saved_files.py"))
    submit(SPARK_4, "drop_in.py", tmp_path, *more, *QUICK)


@pytest.mark.soak
def test_the_examples_of_distances(tmp_path):
    submit(
        SPARK_3, "drop_in.py", tmp_path, JOBS / "distance_examples.py", "-k", "distance_examples"
    )


@pytest.mark.soak
def test_exploring_and_quantizing_on_spark_4(tmp_path):
    submit(SPARK_4, "drop_in.py", tmp_path, JOBS / "exploring.py", JOBS / "quantizing.py")


@pytest.mark.soak
@pytest.mark.parametrize("build", [SPARK_3, SPARK_4], ids=["spark3.5", "spark4"])
def test_everything_that_earlier_releases_saved(build, tmp_path):
    submit(
        build, "drop_in.py", tmp_path, JOBS / "saved_files.py", "-k", "saved_files", "-m", "soak"
    )


@pytest.mark.soak
def test_more_initial_centres_than_py4j_carries_at_once():
    output = SPARK_3.submit(
        *("--driver-memory", "3g", "--jars", SPARK_3.jar, "--py-files", SPARK_3.jar),
        *(JOBS / "many_centres.py", "140000", "256"),
    )
    assert "The centres came back unchanged." in output


@pytest.mark.soak
@pytest.mark.parametrize("build", [SPARK_3, SPARK_4], ids=["spark3.5", "spark4"])
@pytest.mark.parametrize("tests", COMMAND, ids=lambda path: path.stem)
def test_the_fit_command_on_every_kind_of_file(build, tests, tmp_path):
    submit(build, "drop_in.py", tmp_path, tests, "-k", "fit_command")


def test_without_a_library_stock_trains_after_one_warning(tmp_path):
    jar = tmp_path / SPARK_3.jar.name
    with zipfile.ZipFile(SPARK_3.jar) as whole, zipfile.ZipFile(jar, "w") as partial:
        for name in whole.namelist():
            if not name.startswith("firesteel/native/"):
                partial.writestr(name, whole.read(name))
    output = submit(SPARK_3, "without_library.py", jar=jar)
    [reason] = re.findall("Firesteel cannot run, so stock MLlib takes this fit: (.*)", output)
    assert "linux-" in reason
    assert output.count("spark.firesteel.enabled is false, so stock MLlib takes this fit") == 1


def test_the_wrong_jar_names_the_right_one():
    output = submit(SPARK_4, "wrong_jar.py", jar=SPARK_3.jar)
    assert f"Use {SPARK_4.jar.name} instead" in output
