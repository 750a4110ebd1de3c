"""Starts a standalone master and its workers through PySpark's own `spark-class`."""

import contextlib
import glob
import os
import re
import signal
import socket
from dataclasses import dataclass
from pathlib import Path

from harness.network import LOOPBACK, Host
from harness.processes import Process

# Starting up is most of what a test's JVM does, and these options shorten that.
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=256m"
# A cluster's many JVMs also skip the bytecode verifier, which the tests of the agent need.
CLUSTER_JVM = (
    f"{QUICK_JVM} -XX:-UsePerfData -Xms256m -XX:MetaspaceSize=256m"
    " -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
)
DAEMON_CONF = {
    "spark.deploy.maxExecutorRetries": -1,
    "spark.master.rest.enabled": "false",
    "spark.worker.timeout": 3600,
}
# This matches what -Xcheck:jni says of our code. Spark's libraries earn warnings of their own.
JNI_COMPLAINT = re.compile(r"(WARNING|FATAL ERROR).*\n\tat firesteel.*|Warning: SIG\w+ handler.*")


@dataclass(frozen=True)
class Executor:
    id: str
    pid: int
    host: Host
    directory: Path

    def kill(self):
        self._send(signal.SIGKILL)

    def decommission(self):
        """Warns it as Kubernetes would a pod. This needs `spark.decommission.enabled`."""
        self._send(signal.SIGPWR)

    @contextlib.contextmanager
    def frozen(self):
        self._send(signal.SIGSTOP)
        try:
            yield
        finally:
            self._send(signal.SIGCONT)

    @property
    def threads(self):
        """Returns the names of its threads."""
        return self._each("task/*/comm", lambda path: path.read_text().strip())

    @property
    def descriptors(self):
        """Returns what each open file descriptor leads to, by its path under /proc."""
        return dict(self._each("fd/*", lambda path: (path, os.readlink(path))))

    @property
    def spill_files(self):
        """Finds its spill files by their descriptors, since the files have no name."""
        return [fd for fd, to in self.descriptors.items() if re.search(r"blockmgr.*deleted", to)]

    @property
    def listening_sockets(self):
        """Returns the IPv4 address and port of each TCP socket on which it listens."""
        open_files = set(self.descriptors.values())
        tables = self._each("net/tcp*", lambda path: path.read_text().splitlines()[1:])
        rows = [line.split() for table in tables for line in table]
        own = [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in open_files]
        # Java's sockets are IPv6 ones, whose last four bytes are the IPv4 address.
        return {(socket.inet_ntoa(bytes.fromhex(it[-13:-5])[::-1]), int(it[-4:], 16)) for it in own}

    @property
    def resident_bytes(self):
        return int(Path(f"/proc/{self.pid}/statm").read_text().split()[1]) * os.sysconf(
            "SC_PAGESIZE"
        )

    @property
    def peak_resident_bytes(self):
        """Returns the peak since the process started, or since `restart_peak`."""
        return (
            int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[1]) << 10
        )

    def restart_peak(self):
        Path(f"/proc/{self.pid}/clear_refs").write_text("5")

    def _send(self, number):
        # Spark may have ended it first.
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, number)

    def _each(self, pattern, read):
        found = []
        for path in glob.glob(f"/proc/{self.pid}/{pattern}"):
            with contextlib.suppress(OSError):
                found.append(read(Path(path)))
        return found

    @property
    def log(self):
        return (self.directory / "stderr").read_text()


def file_names(directory):
    """Unlike `rglob`, `os.walk` copes with directories that Spark deletes meanwhile."""
    return [name for _, _, names in os.walk(directory) for name in names]


class Cluster(contextlib.ExitStack):
    """Runs a worker with `cores` on each of `hosts`, and the master and drivers on `head`.

    `conf` holds for the daemons and for every application.
    """

    def __init__(self, directory, cores, hosts=(LOOPBACK,), head=LOOPBACK, conf=None):
        super().__init__()
        self.directory = directory
        self.head = head
        self.conf = conf or {}
        properties = " ".join(
            f"-D{key}={value}" for key, value in (DAEMON_CONF | self.conf).items()
        )
        self.environment = {
            "SPARK_CONF_DIR": str(Path(__file__).parent),
            "SPARK_DAEMON_MEMORY": "256m",
            "SPARK_DAEMON_JAVA_OPTS": f"{CLUSTER_JVM} {properties}",
            "SPARK_LOCAL_DIRS": str(directory / "local"),
        }
        with contextlib.ExitStack() as undo:
            undo.callback(self.close)
            master = self._start(self.head, "master.Master")
            self.url = master.wait_for(r"Starting Spark master at (\S+)")[1]
            resources = ["--cores", cores, "--memory", "64g", "--work-dir", directory / "work"]
            self.workers = {
                host: self._start(host, "worker.Worker", *resources, self.url) for host in hosts
            }
            undo.pop_all()

    def executors(self, application):
        """Returns an application's executor processes that are running or starting right now."""
        found = []
        for host, worker in self.workers.items():
            for pid in worker.children():
                with contextlib.suppress(OSError):
                    words = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
                    if application in words:
                        name = words[words.index("--executor-id") + 1]
                        directory = self.directory / "work" / application / name
                        found.append(Executor(name, pid, host, directory))
        return sorted(found, key=lambda executor: int(executor.id))

    def assert_no_jvm_complained(self):
        """No JVM has crashed, and -Xcheck:jni has found nothing."""
        assert not [name for name in file_names(self.directory) if name.startswith("hs_err_")]
        for output in [
            *self.directory.glob("work/*/*/stdout"),
            *self.directory.glob("driver*.log"),
        ]:
            complaint = JNI_COMPLAINT.search(output.read_text())
            assert not complaint, f"{output}: {complaint[0]}"
        for worker in self.workers.values():
            codes = {*re.findall(r"exited with code (\d+)", "".join(worker.lines))}
            assert not codes & {str(128 + signal.SIGABRT), str(128 + signal.SIGSEGV)}, worker.log

    def _start(self, host, daemon, *arguments):
        script = Path(os.environ["SPARK_HOME"]) / "bin" / "spark-class"
        ports = ["--host", host.address, "--port", 0, "--webui-port", 0]
        process = Process(
            host.command(script, f"org.apache.spark.deploy.{daemon}", *ports, *arguments),
            self.directory / f"{daemon.partition('.')[0]}-{host.address}.log",
            self.environment | host.environment,
        )
        self.callback(process.close)
        return process
