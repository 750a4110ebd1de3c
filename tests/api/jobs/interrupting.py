"""Tests Ctrl-C and exceptions in a listener. drop_in.py runs these tests."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from pyspark.ml import Pipeline
from pyspark.sql import SparkSession

from firesteel.ml.clustering import KMeans

GROUP = "the user's group"
PATIENCE = 60


@pytest.fixture(scope="module")
def spark():
    return SparkSession.builder.config("spark.firesteel.strict", "true").getOrCreate()


@pytest.fixture(scope="module")
def rows(spark):
    return spark.range(0, 2000, 1, 2).selectExpr("array(rand(1), rand(2)) features")


@pytest.fixture(autouse=True)
def context(spark):
    """Checks after a test that no fit runs, all slots are free, and the job group is still set."""
    context, handler = spark.sparkContext, signal.getsignal(signal.SIGINT)
    context.setJobGroup(GROUP, GROUP)
    yield context
    signal.signal(signal.SIGINT, handler)
    try:
        assert context.getLocalProperty("spark.jobGroup.id") == GROUP
        threads = spark._jvm.Thread.getAllStackTraces().keySet().toString()
        assert "Firesteel fit" not in threads
        wait_until(lambda: not context.statusTracker().getActiveJobsIds())
        assert spark.range(0, 2, 1, 2).count() == 2
    finally:
        context.setLocalProperty("spark.jobGroup.id", None)
        context.cancelAllJobs()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def endless():
    return KMeans(k=50, numRestarts=1_000_000, seed=1)


def interrupt(context, fit, jobs):
    """Presses Ctrl-C once `fit` has started this many jobs in the user's group."""

    def started():
        return len(context.statusTracker().getJobIdsForGroup(GROUP))

    def press(before):
        try:
            wait_until(lambda: ended.is_set() or started() >= before + jobs)
        finally:
            if not ended.is_set():
                os.kill(os.getpid(), signal.SIGINT)

    ended = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        pressed = pool.submit(press, started())
        try:
            with pytest.raises(KeyboardInterrupt):
                fit()
        finally:
            ended.set()
        pressed.result()


@pytest.mark.parametrize("handler", ["PySpark's", "a notebook's"])
@pytest.mark.parametrize("route", ["fit", "searchK", "pipeline"])
def test_ctrl_c_ends_a_fit(context, rows, route, handler):
    if handler == "a notebook's":
        signal.signal(signal.SIGINT, signal.default_int_handler)
    fits = {
        "fit": lambda: endless().fit(rows),
        "searchK": lambda: endless().searchK(rows, [40, 50]),
        "pipeline": lambda: Pipeline(stages=[endless()]).fit(rows),
    }
    interrupt(context, fits[route], jobs=2)


def test_ctrl_c_ends_the_job_of_a_fit_that_mllib_runs(spark, context):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    session = spark.newSession()
    session.conf.set("spark.firesteel.enabled", "false")
    session.conf.set("spark.firesteel.strict", "false")
    never = session.range(0, 1 << 60, 1, 2).where("xxhash64(id) = 0")
    interrupt(context, lambda: KMeans().fit(never.selectExpr("array(rand()) features")), jobs=1)


@pytest.mark.parametrize("error", [KeyboardInterrupt(), SystemExit(3)], ids=repr)
def test_an_exit_in_a_listener_ends_a_fit(rows, error):
    def listener(progress):
        assert threading.current_thread() is threading.main_thread()
        if progress.iteration == 2:
            raise error

    with pytest.raises(type(error)) as raised:
        endless().setProgressListener(listener).fit(rows)
    assert raised.value is error


def test_the_callers_properties_reach_the_jobs_and_its_tag_ends_them(context, rows):
    def listener(progress):
        if progress.iteration == 2:
            context.cancelJobsWithTag("mine")

    context.addJobTag("mine")
    try:
        with pytest.raises(Exception, match="cancelled"):
            endless().setProgressListener(listener).fit(rows)
        assert set(context.getJobTags()) == {"mine"}
    finally:
        context.clearJobTags()
