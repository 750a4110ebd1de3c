"""Tests what the jars hold, and what they say on a Spark that they were not built for."""

import re
import subprocess
import zipfile
from pathlib import Path

import pytest

from api.builds import ROOT, SPARK_3, SPARK_4, VERSION


@pytest.fixture(params=[SPARK_3, SPARK_4], ids=["spark3.5", "spark4"])
def jar(request):
    with zipfile.ZipFile(request.param.jar) as opened:
        yield opened


def files(jar, pattern):
    found = {name: jar.read(name) for name in jar.namelist() if re.search(pattern, name)}
    assert found
    return found


def test_one_version_number_throughout(jar):
    assert f"version={VERSION}\n".encode() in jar.read("firesteel/build.properties")
    assert f'__version__ = "{VERSION}"'.encode() in jar.read("firesteel/__init__.py")
    for pattern in ("README.md", "docs/*.md", "conf-templates/*", "spark-examples/*.md"):
        for path in ROOT.glob(pattern):
            named = re.findall(
                r"firesteel(?:-spark[\d.]+_2\.1\d)?[-:](\d+\.\d+\.\d+)", path.read_text()
            )
            assert set(named) <= {VERSION}, path


def test_the_python_package_and_the_licences_are_inside(jar):
    package = ROOT / "python"
    sources = {str(path.relative_to(package)) for path in package.glob("firesteel/**/*.py")}
    licences = {"META-INF/LICENSE", "META-INF/NOTICE", "firesteel/native/linux-x86_64/ucx/LICENSE"}
    assert sources | licences | {"firesteel/py.typed"} <= set(jar.namelist())


def test_every_class_is_ours_and_runs_on_java_8(jar):
    for name, code in files(jar, r"\.class$").items():
        assert re.match(r"firesteel/|org/apache/spark/.*[Ff]iresteel", name)
        assert int.from_bytes(code[6:8], "big") <= 52, name


def test_the_libraries_need_only_glibc_2_17(jar):
    for name, library in files(jar, r"\.so$").items():
        minors = [int(minor) for minor in re.findall(rb"GLIBC_2\.(\d+)", library)]
        assert max(minors) <= 17, name


def test_nothing_names_the_machine_that_built_it(jar):
    for name, content in files(jar, "").items():
        for path in (ROOT, ROOT.resolve(), Path.home() / ".cargo", Path.home() / ".rustup"):
            assert bytes(path) not in content, name


@pytest.mark.parametrize("first_use", ["new", "read", "function"])
@pytest.mark.parametrize(("wrong", "right"), [(SPARK_3, SPARK_4), (SPARK_4, SPARK_3)])
def test_the_wrong_jar_names_the_right_one(wrong, right, first_use):
    class_path = f"{right.spark_home}/jars/*:{wrong.jar}:{wrong.tests_jar}"
    command = ["java", "-cp", class_path, "firesteel.ml.clustering.JavaCaller", first_use]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert f"{wrong.jar.name} cannot run on Spark {right.line}" in result.stderr
    assert f"Use {right.jar.name} instead" in result.stderr


@pytest.mark.parametrize(("wrong", "right"), [(SPARK_3, SPARK_4), (SPARK_4, SPARK_3)])
def test_the_doctor_names_the_right_jar_without_a_stack_trace(wrong, right):
    command = ["java", "-cp", f"{wrong.jar}:{right.spark_home}/jars/*", "firesteel.Doctor"]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (ended.returncode, ended.stderr) == (1, "")
    assert f"Use {right.jar.name} instead" in ended.stdout
