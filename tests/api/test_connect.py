"""Tests a Spark Connect server that the template sets up, with a client that has only PySpark."""

import contextlib
import re
import sys

import pytest

from api.builds import OLDEST_SPARK_4, SPARK_4
from api.users import JOBS, template, write_conf
from harness.processes import Process


def serve_client(directory, master, conf, build=SPARK_4):
    """Returns Firesteel's line for each native fit."""
    conf += "spark.connect.grpc.binding.address 127.0.0.1\nspark.connect.grpc.binding.port 0\n"
    environment = {
        "SPARK_HOME": str(build.spark_home),
        "SPARK_CONF_DIR": write_conf(directory, conf),
    }
    server_class = "org.apache.spark.sql.connect.service.SparkConnectServer"
    with (directory / "log4j2.properties").open("a") as logging:
        logging.write(f"logger.server.name = {server_class}\nlogger.server.level = info\n")
    command = [build.spark_home / "bin/spark-submit", "--master", master, "--class", server_class]
    server = Process([*command, "spark-internal"], directory / "server.log", environment)
    with contextlib.closing(server):
        port = server.wait_for(r"Spark Connect server started at: .*:(\d+)")[1]
        build.run(sys.executable, JOBS / "connect_client.py", f"sc://127.0.0.1:{port}", directory)
    return re.findall("Firesteel k-means: rows=200 .*", (directory / "server.log").read_text())


def test_a_clients_stock_kmeans_trains_natively_unless_its_session_says_no(tmp_path):
    assert len(serve_client(tmp_path, "local[2]", template("connect", SPARK_4))) == 2
    log = (tmp_path / "server.log").read_text()
    steps = re.findall("Firesteel (covariance|column moments): rows=200 ", log)
    assert steps == ["covariance", "column moments"]
    for step in ["silhouette", "bisecting k-means", "Gaussian mixture"]:
        assert log.count(f"Firesteel {step}: rows=200 ") == 1
        assert log.count(f"Firesteel {step}: rows=99 ") == 1
    assert "firesteel_predict" in (tmp_path / "plan").read_text()


@pytest.mark.soak
def test_with_the_agent_on_the_server_correlations_are_native_too(tmp_path):
    agent = template("unchanged-jobs", SPARK_4).replace("spark3.5_2.12", "spark4_2.13")
    assert len(serve_client(tmp_path, "local[2]", agent + template("connect", SPARK_4))) == 2
    # PCA logs one of these lines, so a second shows that the correlation was native too.
    assert (tmp_path / "server.log").read_text().count("Firesteel covariance: rows=200 ") >= 2


@pytest.mark.soak
def test_with_executors(tmp_path):
    fits = serve_client(tmp_path, "local-cluster[2,1,1024]", template("connect", SPARK_4))
    assert ["exchange=ucx" in fit for fit in fits] == [True, True]


@pytest.mark.soak
def test_the_agent_alone_leaves_the_fit_to_stock_and_names_the_cure(tmp_path):
    conf = template("unchanged-jobs", SPARK_4).replace("spark3.5_2.12", "spark4_2.13")
    conf += "spark.firesteel.strict false\n"
    assert serve_client(tmp_path, "local-cluster[1,1,1024]", conf + "spark.cores.max 1\n") == []
    assert f"Add {SPARK_4.jar} to spark.jars" in (tmp_path / "server.log").read_text()


@pytest.mark.soak
def test_on_the_oldest_spark_4(tmp_path):
    fits = serve_client(tmp_path, "local[2]", template("connect", SPARK_4), OLDEST_SPARK_4)
    assert len(fits) == 2
