"""Makes hosts from network namespaces. No route leads out of them."""

import contextlib
import subprocess
import uuid
from dataclasses import dataclass

import pytest

# Root in a container may lack the capabilities, so this tries them.
TRY_ROOT = "command -v ip && command -v nft && unshare --net --mount true"
needs_root = pytest.mark.skipif(
    subprocess.run(TRY_ROOT, shell=True, capture_output=True).returncode != 0,
    reason="needs root that may make namespaces and mounts, iproute2 and nftables",
)

# Spark's own traffic between executors uses this port, so a test can block everything else.
BLOCK_MANAGER_PORT = 7079


@dataclass(frozen=True)
class Host:
    address: str
    namespace: str | None = None

    def command(self, *words):
        return ["ip", "netns", "exec", self.namespace, *words] if self.namespace else list(words)

    def run(self, script):
        subprocess.run(self.command("sh", "-ec", script), check=True)

    @property
    def environment(self):
        return {"SPARK_LOCAL_IP": self.address, "SPARK_LOCAL_HOSTNAME": self.address}


LOOPBACK = Host("127.0.0.1")


class Network(contextlib.ExitStack):
    """Joins the `eth0` of each of `hosts` to a bridge in `hub`, where master and driver run."""

    def __init__(self, hosts):
        super().__init__()
        self._name = f"firesteel-{uuid.uuid4().hex[:8]}"
        with contextlib.ExitStack() as undo:
            undo.callback(self.close)
            self.hub = self._add_host(1)
            self.hub.run(
                "ip link add bridge0 type bridge; ip link set bridge0 up;"
                f"ip address add {self.hub.address}/24 dev bridge0"
            )
            self.hosts = [self._add_host(2 + index) for index in range(hosts)]
            for host in self.hosts:
                port = self._port(host)
                self.hub.run(
                    f"ip link add {port} type veth peer name eth0 netns {host.namespace};"
                    f"ip link set {port} master bridge0 up"
                )
                host.run(f"ip address add {host.address}/24 dev eth0; ip link set eth0 up")
            undo.pop_all()

    def cut(self, host):
        """Silently drops every packet to or from `host`, while the context lasts."""
        return self._dropping(host, "iifname eth0", "oifname eth0")

    def cut_ucx(self, host):
        """Lets `host` reach the others only through Spark's own port, while the context lasts."""
        port = BLOCK_MANAGER_PORT
        # Each gets a rule of its own, since nftables 1.0.6 merges two `!=` on ports into one that
        # always holds.
        spare_spark = f"tcp sport {port} accept; tcp dport {port} accept;"
        return self._dropping(
            host,
            f"{spare_spark} iifname eth0 ip saddr != {self.hub.address}",
            f"{spare_spark} oifname eth0 ip daddr != {self.hub.address}",
        )

    @contextlib.contextmanager
    def _dropping(self, host, incoming, outgoing):
        host.run(
            "nft 'table ip cut {"
            f" chain inward {{ type filter hook input priority 0; {incoming} drop; }};"
            f" chain outward {{ type filter hook output priority 0; {outgoing} drop; }}; }}'"
        )
        try:
            yield
        finally:
            host.run("nft delete table ip cut")

    def _add_host(self, number):
        host = Host(f"10.77.0.{number}", f"{self._name}-{number}")
        subprocess.run(["ip", "netns", "add", host.namespace], check=True)
        self.callback(subprocess.run, ["ip", "netns", "delete", host.namespace], check=True)
        host.run("ip link set lo up")
        return host

    @staticmethod
    def _port(host):
        return "port" + host.address.rpartition(".")[2]
