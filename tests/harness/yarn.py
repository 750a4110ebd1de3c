"""Starts a real YARN of one node, in a network namespace that has only `lo`."""

import contextlib
import os
import shutil
import signal
import subprocess
import uuid
from pathlib import Path

from harness.cluster import CLUSTER_JVM, Executor
from harness.network import Host
from harness.processes import Process

HERE = Path(__file__).parent
SETTINGS = {
    "yarn.minicluster.fixed.ports": "true",
    "yarn.minicluster.use-rpc": "true",
    # Otherwise the mini cluster switches the memory checks off.
    "yarn.minicluster.control-resource-monitoring": "true",
    "yarn.minicluster.yarn.nodemanager.resource.memory-mb": 20480,
    "yarn.scheduler.maximum-allocation-mb": 20480,
    # Otherwise the check is left to control groups, which are not set up.
    "yarn.nodemanager.resource.memory.enforced": "false",
    "yarn.nodemanager.vmem-check-enabled": "false",
    "yarn.nodemanager.container-monitor.interval-ms": 200,
    "yarn.nodemanager.disk-health-checker.enable": "false",
    "yarn.resourcemanager.hostname": "localhost",
    "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 100,
    # A container gets what Spark asks for, where YARN would round that up to a gibibyte.
    "yarn.scheduler.minimum-allocation-mb": 1,
    "yarn.scheduler.capacity.root.queues": "default",
    "yarn.scheduler.capacity.root.default.capacity": 100,
    "yarn.scheduler.capacity.maximum-am-resource-percent": 1,
}
LOG_DIRECTORY = "-Dspark.yarn.app.container.log.dir="


class Localhost(Host):
    """Names itself localhost, since Hadoop looks that name up and no name server can be reached."""

    def command(self, *words):
        named = ["unshare", "--uts", "sh", "-c", 'hostname localhost && exec "$@"', "sh"]
        return super().command(*named, *words)


class Yarn(contextlib.ExitStack):
    """Serves a `Driver` as a `Cluster` does. With `checks_memory`, it kills what outgrows its
    container."""

    url = "yarn"

    def __init__(self, directory, checks_memory=True):
        super().__init__()
        self.directory = directory
        self.head = Localhost("127.0.0.1", f"firesteel-{uuid.uuid4().hex[:8]}")
        self.conf = {
            "spark.yarn.jars": f"local:{os.environ['SPARK_HOME']}/jars/*",
            "spark.yarn.stagingDir": directory.as_uri(),
            "spark.yarn.maxAppAttempts": 1,
            "spark.yarn.am.extraJavaOptions": CLUSTER_JVM,
            "spark.yarn.report.interval": "200ms",
            "spark.yarn.scheduler.heartbeat.interval-ms": "200ms",
            "spark.scheduler.minRegisteredResourcesRatio": 1,
            "spark.scheduler.maxRegisteredResourcesWaitingTime": "120s",
        }
        site = directory / "conf/yarn-site.xml"
        site.parent.mkdir()
        self.environment = {"SPARK_CONF_DIR": str(HERE), "YARN_CONF_DIR": str(site.parent)}
        settings = SETTINGS | {"yarn.nodemanager.pmem-check-enabled": str(checks_memory).lower()}
        with contextlib.ExitStack() as undo:
            undo.callback(self.close)
            subprocess.run(["ip", "netns", "add", self.head.namespace], check=True)
            self.callback(
                subprocess.run, ["ip", "netns", "delete", self.head.namespace], check=True
            )
            self.callback(self._kill_containers)
            self.head.run("ip link set lo up")
            self.daemons = Process(
                self.head.command(
                    *("java", *CLUSTER_JVM.split(), "-Xmx1g", "-cp", _class_path()),
                    *("--add-opens=java.base/java.lang=ALL-UNNAMED", HERE / "MiniYarn.java", site),
                    *(f"{key}={value}" for key, value in settings.items()),
                ),
                directory / "yarn.log",
                {"JAVA_HOME": _java_home()},
            )
            self.callback(self.daemons.close)
            self.daemons.wait_for("YARN is up")
            undo.pop_all()

    def executors(self, application):
        """Returns an application's executor processes that are running or starting right now."""
        found = []
        for pid in self._pids():
            with contextlib.suppress(OSError):
                words = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
                if application in words and "--executor-id" in words:
                    name = words[words.index("--executor-id") + 1]
                    [logs] = [word for word in words if word.startswith(LOG_DIRECTORY)]
                    directory = Path(logs.removeprefix(LOG_DIRECTORY))
                    found.append(Executor(name, pid, self.head, directory))
        return sorted(found, key=lambda executor: int(executor.id))

    @property
    def applications(self):
        return {path.name for path in self.directory.glob("**/*logDir*/application_*")}

    def output(self, application):
        """Returns all that the application's containers have printed."""
        files = self.directory.glob(f"**/*logDir*/{application}/container_*/std*")
        return "".join(path.read_text() for path in sorted(files))

    def _pids(self):
        listing = subprocess.check_output(["ip", "netns", "pids", self.head.namespace], text=True)
        return [int(pid) for pid in listing.split()]

    def _kill_containers(self):
        """Kills the containers, which have sessions of their own and so outlive the node."""
        for pid in self._pids():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


def _class_path():
    """Lists the jars, without Spark's web proxy, which would hide the one that YARN needs."""
    fetched = Path(os.environ["FIRESTEEL_MINI_YARN"])
    jars = [*fetched.glob("*.jar"), *fetched.glob("spark/*.jar")]
    return os.pathsep.join([str(HERE), *(str(jar) for jar in jars if "web-proxy" not in jar.name)])


def _java_home():
    return os.environ.get("JAVA_HOME") or str(Path(shutil.which("java")).resolve().parents[1])
