"""Tests MLlib's own classes under `-javaagent`."""

import re
import zipfile

import pytest

from api.builds import OLDEST_SPARK_4, ROOT, SPARK_3, SPARK_4, VERSION
from api.users import JOBS
from harness.cluster import QUICK_JVM

BOTH = [pytest.param(SPARK_3, id="3.5"), pytest.param(SPARK_4, id="4", marks=pytest.mark.soak)]
LOGGING = f"-Dlog4j2.configurationFile={ROOT}/spark-examples/log4j2.properties"
WARNING = "Firesteel's agent leaves stock KMeans alone: (.*)"


@pytest.mark.parametrize("build", BOTH)
def test_the_agents_suite(build):
    # Naming the agent twice must change nothing.
    options = f"{QUICK_JVM} -Xcheck:jni {LOGGING} -javaagent:{build.jar} -javaagent:{build.jar}"
    suite = "firesteel.agent.AgentSuite"
    output = build.run(ROOT / "tools/run-suites", "-s", suite, SUITE_JAVA_OPTIONS=options)
    assert re.search(r"Tests: succeeded [1-9]\d*, failed 0, canceled 0", output)
    assert not re.search(r"WARNING in native method.*\n\s+at firesteel", output)
    assert output.count("Firesteel refuses this fit, so stock MLlib takes it") == 1
    assert output.count("Firesteel failed, so stock MLlib takes this fit") == 1


@pytest.mark.soak
@pytest.mark.parametrize("build", [SPARK_3, SPARK_4], ids=["3.5", "4"])
def test_an_unchanged_python_job(build, user):
    conf = user.run(build, "firesteel", "conf")
    master = "local-cluster[2,1,1024]"
    output = user.run(build, "spark-submit", "--master", master, JOBS / "unchanged.py", conf=conf)
    assert re.findall(r"Firesteel k-means: .* k=(\d)", output) == ["4", "3"]


@pytest.mark.soak
@pytest.mark.parametrize(
    ("entry", "old", "new", "message"),
    [
        ("build.properties", VERSION, "0.0.1", "it has Firesteel 0.0.1, but the driver"),
        ("runtime/rpc/FitRef.class", "driverRoute", "driverTrail", "lacks the driver's Firesteel"),
    ],
)
def test_executors_with_another_version_are_named(user, tmp_path, entry, old, new, message):
    other = tmp_path / "older.jar"
    with zipfile.ZipFile(SPARK_3.jar) as ours, zipfile.ZipFile(other, "w") as older:
        for name in ours.namelist():
            content = ours.read(name)
            if name == f"firesteel/{entry}":
                content = content.replace(old.encode(), new.encode())
            older.writestr(name, content)
    conf = user.run(SPARK_3, "firesteel", "conf") + f"spark.executor.extraClassPath {other}\n"
    submit = ("spark-submit", "--master", "local-cluster[2,1,1024]", JOBS / "unchanged.py")
    output = user.run(SPARK_3, *submit, conf=conf, status=1)
    assert re.search(f"Firesteel cannot run.*{message}", output)


@pytest.mark.soak
def test_nearest_by_on_executors(user):
    conf = user.run(SPARK_4, "firesteel", "conf") + f"spark.jars {SPARK_4.jar}\n"
    submit = ("spark-submit", "--master", "local-cluster[2,1,1024]", JOBS / "nearest_by.py")
    assert "Spark runs NEAREST BY itself, because it is not by" in user.run(
        SPARK_4, *submit, conf=conf
    )


@pytest.mark.soak
def test_a_fit_in_a_streaming_query(user):
    conf = user.run(SPARK_4, "firesteel", "conf")
    submit = ("spark-submit", "--master", "local-cluster[2,1,1024]", JOBS / "streaming.py")
    output = user.run(SPARK_4, *submit, conf=conf)
    assert "Firesteel k-means: rows=4 " in output
    assert "centres [0.5, 10.5]" in output


def whose_code_runs(agent, spark, first_on_class_path):
    class_path = f"{first_on_class_path}:{spark.spark_home}/jars/*:{agent.tests_jar}"
    java = ["java", *QUICK_JVM.split(), f"-javaagent:{agent.jar}", "-cp", class_path]
    return spark.run(*java, LOGGING, "firesteel.LoadsKMeans")


def test_a_later_spark_is_left_alone_after_one_warning(tmp_path):
    (tmp_path / "spark-version-info.properties").write_text("version=4.10.0\n")
    output = whose_code_runs(SPARK_4, SPARK_4, tmp_path)
    assert re.findall(WARNING, output) == ["it does not know Spark 4.10.0. Upgrade Firesteel."]
    assert re.findall(r"(\w+) ran org\.apache\.spark", output) == ["fit", "run"]


@pytest.mark.parametrize(("wrong", "right"), [(SPARK_3, SPARK_4), (SPARK_4, SPARK_3)])
def test_the_wrong_jar_leaves_stock_alone_and_names_the_right_one(wrong, right, tmp_path):
    output = whose_code_runs(wrong, right, tmp_path)
    [reason] = re.findall(WARNING, output)
    assert f"Use {right.jar.name} instead" in reason
    assert re.findall(r"(\w+) ran org\.apache\.spark", output) == ["fit", "run"]


def test_a_known_spark_is_rewritten(tmp_path):
    output = whose_code_runs(SPARK_4, SPARK_4, tmp_path)
    assert re.findall(r"(\w+) ran firesteel\.", output) == ["fit", "run"]


# These tests of Spark's call no `fit`, or only one that must fail.
WITHOUT_MODEL = {
    "set parameters",
    "parameters validation",
    "pmml export",
    "model save/load",
    "Kryo class register",
    "KMeans validate input dataset",
    "KMeans with cosine distance is not supported for 0-length vectors",
}

# This test runs only MLlib's code, whose result has signs that depend on the order of its tasks.
UNRELIABLE = {"QR decomposition should aware of empty partition (SPARK-16369)"}

SPARKS_SUITES = pytest.mark.parametrize(
    ("build", "release"), [(SPARK_3, "3.5.7"), (OLDEST_SPARK_4, "4.0.1")], ids=["3.5", "4.0"]
)


def run_sparks_suites(build, release, suites, directory):
    """Returns each test's suite and name, and how many of its calls and transforms were ours."""
    jars = ROOT / f".cache/spark-tests-{release}"
    testing = f"-Dspark.testing=true -Djava.io.tmpdir={directory}"
    options = f"{QUICK_JVM} -javaagent:{build.jar} {testing}"
    # Otherwise Spark computes the suites' small tables while it plans, before our rule runs.
    folding = "org.apache.spark.sql.catalyst.optimizer.ConvertToLocalRelation"
    output = build.submit(
        *("--conf", "spark.firesteel.strict=true", "--driver-memory", "2g"),
        *("--conf", f"spark.sql.warehouse.dir={directory}"),
        *("--conf", f"spark.sql.optimizer.excludedRules={folding}"),
        *("--conf", f"spark.driver.defaultJavaOptions={options}"),
        *("--driver-class-path", f"{directory}/data:{jars}/*:{build.tests_jar}"),
        *("--class", "firesteel.agent.CountingRunner", build.tests_jar, *suites),
    )
    results = re.findall(r"^RESULT\t(.*)\t(.*)\t(\w+)\t(\d+)\t(\d+)$", output, re.MULTILINE)
    assert {suite for suite, *_ in results} == set(suites)
    assert {test for _, test, outcome, *_ in results if outcome != "passed"} <= UNRELIABLE
    return [(suite, test, *map(int, counts)) for suite, test, _, *counts in results]


@pytest.mark.soak
@SPARKS_SUITES
def test_sparks_own_suites_pass_in_strict_mode(build, release, tmp_path):
    suites = [f"org.apache.spark.{api}.clustering.KMeansSuite" for api in ("ml", "mllib")]
    results = run_sparks_suites(build, release, suites, tmp_path)
    assert {test for _, test, native_fits, _ in results if native_fits == 0} == WITHOUT_MODEL
    assert {suite for suite, *_, transforms in results if transforms > 0} == {suites[0]}


@pytest.mark.soak
@SPARKS_SUITES
def test_sparks_own_suites_of_trees_and_mixtures_pass_in_strict_mode(build, release, tmp_path):
    names = ["ml.clustering.BisectingKMeans", "ml.clustering.GaussianMixture"]
    suites = [f"org.apache.spark.{it}Suite" for it in [*names, "mllib.clustering.BisectingKMeans"]]
    results = run_sparks_suites(build, release, suites, tmp_path)
    assert {suite for suite, _, fits, _ in results if fits > 0} == set(suites)
    assert {suite for suite, *_, transforms in results if transforms > 0} == set(suites[:2])


@pytest.mark.soak
@SPARKS_SUITES
def test_sparks_own_suites_of_features_pass_in_strict_mode(build, release, tmp_path):
    names = ["ml.feature.PCA", "ml.feature.StandardScaler", "ml.stat.Correlation"]
    names += ["mllib.feature.PCA", "mllib.stat.Correlation", "mllib.linalg.distributed.RowMatrix"]
    suites = [f"org.apache.spark.{name}Suite" for name in names]
    stages = [f"org.apache.spark.ml.feature.{it}Suite" for it in ("VectorAssembler", "Normalizer")]
    results = run_sparks_suites(build, release, suites + stages, tmp_path)
    assert {suite for suite, _, calls, _ in results if calls > 0} == set(suites)
    assert {suite for suite, *_, transforms in results if transforms > 0} == {*suites[:2], *stages}


@pytest.mark.soak
@SPARKS_SUITES
def test_sparks_own_suite_of_the_evaluator_passes_in_strict_mode(build, release, tmp_path):
    # Spark's reader cannot open a file inside a jar.
    [jar] = ROOT.glob(f".cache/spark-tests-{release}/spark-mllib_*-tests.jar")
    with zipfile.ZipFile(jar) as resources:
        resources.extract("iris_libsvm.txt", tmp_path / "data")
    suite = "org.apache.spark.ml.evaluation.ClusteringEvaluatorSuite"
    calls = run_sparks_suites(build, release, [suite], tmp_path)
    without_result = {"params", "read/write", "number of clusters must be greater than one"}
    assert {test for _, test, count, _ in calls if count == 0} == without_result
