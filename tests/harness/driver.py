"""Runs a Spark application on a `Cluster`, in a process of its own that a test steers."""

import contextlib
import itertools
import multiprocessing
import os
import re
import sys
import threading
from concurrent.futures import Future

from pyspark import cloudpickle

from harness.cluster import CLUSTER_JVM, Executor
from harness.network import BLOCK_MANAGER_PORT, LOOPBACK
from harness.problems import PROBES, Gate, session_with
from harness.processes import PATIENCE, Process, eventually

ACROSS_HOSTS = {
    "spark.blockManager.port": BLOCK_MANAGER_PORT,
    # Namespaces share memory, and `exchange=ucx` would rather use that than the link.
    "spark.firesteel.ucx.transports": "tcp",
}

numbers = itertools.count()


class FitFailed(Exception):
    """Carries the message of an exception in the driver."""


class Fit:
    """Stands for a fit that is running, or has ended."""

    def __init__(self, driver, problem, gate, prepare, cancellable, settings):
        self.group = group = f"fit-{next(numbers)}" if cancellable else None
        self._process = driver.process
        self._first_line = len(driver.process.lines)

        def run(spark):
            session = session_with(spark, tuple(sorted(settings.items())))
            if group:
                spark.sparkContext.setJobGroup(group, group)
                spark.sparkContext.addJobTag(group)
            return problem.solve(prepare(problem.dataset(session, gate)))

        self.future = driver.submit(run)

    def wait_for(self, pattern, within=PATIENCE):
        return self._process.wait_for(pattern, self._first_line, within)

    @property
    def log(self):
        return "".join(self._process.lines[self._first_line :])

    @property
    def model(self):
        return self.future.result(PATIENCE)

    @property
    def error(self):
        error = self.future.exception(PATIENCE)
        assert error, "the fit succeeded"
        return str(error)

    @property
    def facts(self):
        """Returns the `name=value` pairs of the fit's log line."""
        self.future.result(PATIENCE)
        line = self.wait_for(
            "Firesteel (?:.*k-means|.*mixture|.*quantizer|covariance|silhouette): (.*)"
        )[1]
        return dict(re.findall(r"(\w+)=(\S+)", line))


class Driver(contextlib.AbstractContextManager):
    """Runs in strict mode and under -Xcheck:jni, with the jar given only by `spark.jars`."""

    def __init__(self, cluster, executors=2, cores=2, conf=None):
        self.cluster = cluster
        self.cores = cores
        self._pending = {}
        self._ready = set()
        self._cancellable = []
        self._line_gates = []
        self._gates = cluster.directory / f"gates-{next(numbers)}"
        (self._gates / "lines").mkdir(parents=True)
        jar = os.environ["FIRESTEEL_JAR"]
        java_options = f"{CLUSTER_JVM} -Xcheck:jni"
        conf = {
            "spark.master": cluster.url,
            "spark.jars": f"{jar},{jar.removesuffix('.jar')}-tests.jar",
            "spark.driver.extraJavaOptions": java_options,
            "spark.executor.extraJavaOptions": java_options,
            "spark.executor.cores": cores,
            "spark.cores.max": executors * cores,
            "spark.plugins": "firesteel.runtime.Gates",
            "spark.test.gates": self._gates,
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.firesteel.strict": "true",
            # Stock's fit counts its clusters with `transform`, and must be stock throughout.
            "spark.firesteel.predict.enabled": "false",
            # Test machines are busy, and tests of the wait set it themselves.
            "spark.firesteel.slotWait": "60s",
            **({} if cluster.head == LOOPBACK else ACROSS_HOSTS),
            **cluster.conf,
            **(conf or {}),
        }
        self._connection, theirs = multiprocessing.Pipe()
        with theirs:
            self.process = Process(
                cluster.head.command(sys.executable, "-m", "harness.serve", theirs.fileno()),
                cluster.directory / f"driver-{next(numbers)}.log",
                cluster.environment
                | cluster.head.environment
                | {"PYTHONPATH": os.pathsep.join([jar, *sys.path])},
                pass_fds=[theirs.fileno()],
            )
        self._connection.send({key: str(value) for key, value in conf.items()})
        threading.Thread(target=self._receive, daemon=True).start()
        with contextlib.ExitStack() as undo:
            undo.callback(self.process.close)
            self.application = self.call(lambda spark: spark.sparkContext.applicationId)
            if int(conf["spark.cores.max"]) > executors * cores:
                self._request(executors)
            undo.pop_all()

    def submit(self, function):
        """Starts `function(spark)` in the driver."""
        number = next(numbers)
        future = self._pending[number] = Future()
        self._connection.send((number, cloudpickle.dumps(function)))
        return future

    def call(self, function):
        return self.submit(function).result(PATIENCE)

    def fit(
        self, problem, gate=None, prepare=lambda dataset: dataset, cancellable=False, **settings
    ):
        """Starts a fit. `settings` are those after `spark.firesteel.`, with `_` for a dot.

        A cancellable one has a job group and a tag, and so runs extra jobs between its own.
        """
        settings = {key.replace("_", "."): value for key, value in settings.items()}
        fit = Fit(self, problem, gate, prepare, cancellable, settings)
        if cancellable:
            self._cancellable.append(fit)
        return fit

    def gate_at(self, pattern):
        """Makes a gate for each thread, of any process, that is about to log a matching line."""
        name = str(next(numbers))
        gate = Gate(self._gates / name, self._gates / "lines" / name)
        (gate.directory / "line").write_text(pattern)
        (gate.directory / "line").rename(gate.line)
        self._line_gates.append(gate)
        return gate

    def cancel(self, fit):
        group = fit.group
        self.call(lambda spark: spark.sparkContext.cancelJobGroup(group))

    def end_unfinished_fits(self):
        """Ends any held or endless fit that a failed test left, which would fail later tests."""
        while self._line_gates:
            self._line_gates.pop().open()
        for fit in self._cancellable:
            if not fit.future.done():
                self.cancel(fit)
                fit.future.exception(PATIENCE)
        self._cancellable.clear()

    def occupy(self, gate, tasks, pool=None):
        """Starts a job that holds `tasks` slots until `gate` opens."""

        def run(spark):
            spark.sparkContext.setLocalProperty("spark.scheduler.pool", pool)
            return spark.range(0, tasks, 1, tasks).where(gate.condition).collect()

        return self.submit(run)

    def wait_for_loss_of(self, executor):
        """Returns once Spark's listeners have heard that it is gone."""

        def is_known(spark):
            known = spark._jsc.sc().getExecutorIds().contains(executor.id)
            spark._jsc.sc().listenerBus().waitUntilEmpty()
            return known

        eventually(lambda: not self.call(is_known), f"executor {executor.id} to go")

    def preempt(self, executor):
        """Ends it in a way that Spark does not blame on the application, and asks for another."""
        name, count = executor.id, len(self.executors)
        assert self.call(lambda spark: spark._jsc.sc().killExecutor(name))
        self._request(count)

    @property
    def executors(self):
        """Returns the executors that are running and that the scheduler knows."""

        def known(spark):
            return spark._jsc.sc().getExecutorIds().mkString(",").split(",")

        names = self.call(known)
        return [found for found in self.cluster.executors(self.application) if found.id in names]

    @property
    def jvm(self):
        """Returns the driver's own JVM, which a test can inspect like an executor."""
        (pid,) = self.process.children()
        return Executor("driver", pid, self.cluster.head, self.cluster.directory)

    def resize(self, count):
        """Returns `count` executors, once those are all that there are."""

        def settled():
            for extra in self.cluster.executors(self.application)[count:]:
                extra.kill()
            known = self.call(lambda spark: spark._jsc.sc().getExecutorIds().size())
            executors = self.executors
            return executors if known == len(executors) == count else None

        self._request(count)
        executors = eventually(settled, f"{count} executors")
        # The scheduler knows an executor a moment before it offers its slots.
        if not self._ready.issuperset(executors):
            self.probe("executor")
            self._ready.update(executors)
        return executors

    def probe(self, method):
        """Calls a method of `Probes` on each executor of an idle application."""
        wanted = {executor.id for executor in self.executors}
        tasks = len(wanted) * self.cores
        calls = [f"java_method('{PROBES}', '{name}')" for name in ["executor", method]]
        found = {}

        def ask(spark):
            return [
                tuple(row) for row in spark.range(0, tasks, 1, tasks).selectExpr(*calls).collect()
            ]

        eventually(lambda: found.update(self.call(ask)) or wanted <= found.keys(), "every executor")
        return found

    def assert_nothing_held(self):
        """The driver and the executors free every handle, native byte and cached block."""

        def on_driver(spark):
            cached = spark._jsc.getPersistentRDDs().values()
            assert "Firesteel partitions" not in [rdd.name() for rdd in cached]
            return spark._jvm.firesteel.runtime.Probes.held()

        def is_clean():
            return {self.call(on_driver), *self.probe("held").values()} == {"0 handles, 0 bytes"}

        eventually(is_clean, "native memory to be freed", within=30)

    def __exit__(self, *_):
        self.process.close()
        for executor in self.cluster.executors(self.application):
            executor.kill()

    def _request(self, count):
        def request(spark):
            anywhere = spark._jvm.scala.collection.immutable.HashMap()
            spark._jsc.sc().requestTotalExecutors(count, 0, anywhere)

        self.call(request)

    def _receive(self):
        with self._connection, contextlib.suppress(EOFError, OSError):
            while True:
                number, succeeded, value = self._connection.recv()
                future = self._pending.pop(number)
                if succeeded:
                    future.set_result(value)
                else:
                    future.set_exception(FitFailed(value))
        for future in list(self._pending.values()):
            future.set_exception(FitFailed(f"the driver has ended; see {self.process.log}"))
