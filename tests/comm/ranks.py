"""Runs ranks as real processes of the `rank` example in native/collective, steered by pipes."""

import os
import select
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

PATIENCE = 60
TLS = {"transports": "tls"}
# This runs a test over UCX, with the transport of its choice, and over TLS.
both_carriers = pytest.mark.parametrize("carrier", [{}, TLS], ids=["ucx", "tls"])


class Rank:
    def __init__(self, command, environment=None):
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            env={**os.environ, **(environment or {})},
        )
        self.chatter = []

    def opened(self):
        self.address, resources, self.warnings = self.ok().split(" ", 2)
        self.resources = resources.split(",")
        return self

    def send(self, *words):
        try:
            self.process.stdin.write(" ".join(map(str, words)).encode() + b"\n")
        except BrokenPipeError:
            said = "".join(self.chatter) + self.process.stdout.read().decode()
            raise AssertionError(f"the rank ended with {self.process.wait()}: {said}") from None

    def reply(self):
        """Returns the next line that starts with `ok` or `error`."""
        while select.select([self.process.stdout], [], [], PATIENCE)[0]:
            line = self.process.stdout.readline().decode()
            assert line, f"the rank ended with {self.process.wait()}: {''.join(self.chatter)}"
            if line.startswith(("ok", "error")):
                return line.rstrip("\n")
            self.chatter.append(line)
        raise AssertionError(f"the rank hangs: {''.join(self.chatter)}")

    def ok(self):
        reply = self.reply()
        assert reply.startswith("ok"), reply
        return reply[3:]

    def error(self):
        """Returns the rank's error, and checks that it then ends without a crash."""
        while (reply := self.reply()).startswith("ok"):
            pass
        self.ends_well()
        return reply.removeprefix("error ")

    def ends_well(self):
        status = self.process.wait(PATIENCE)
        self.chatter.append(self.process.stdout.read().decode())
        assert status == 0, "".join(self.chatter)

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rsplit(")", 1)[1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def freeze_in_mid_work(self):
        """Stops the rank, outside a system call if possible, so that a message may be half sent."""
        for _ in range(50):
            self.process.send_signal(signal.SIGSTOP)
            time.sleep(0.002)
            if Path(f"/proc/{self.process.pid}/syscall").read_text().startswith("-1"):
                return
            self.process.send_signal(signal.SIGCONT)
            time.sleep(0.001)
        self.process.send_signal(signal.SIGSTOP)

    def listening_addresses(self):
        """Returns the host and port of each socket on which the rank listens."""
        process = Path(f"/proc/{self.process.pid}")
        sockets = {str(descriptor.readlink()) for descriptor in (process / "fd").iterdir()}
        rows = [line.split() for line in (process / "net/tcp").read_text().splitlines()[1:]]
        own = [
            row[1].split(":") for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets
        ]
        return [(socket.inet_ntoa(bytes.fromhex(host)[::-1]), int(port, 16)) for host, port in own]

    def listening_address(self):
        [only] = self.listening_addresses()
        return only

    def close(self):
        with self.process:
            self.process.kill()


class Launcher:
    """Starts ranks, and kills what is left of them at the end."""

    def __init__(self, program, ucx):
        self.program, self.ucx, self.started = program, ucx, []

    def start(self, prefix=(), environment=None, **options):
        arguments = [f"{name}={value}" for name, value in {"ucx": self.ucx, **options}.items()]
        self.started.append(Rank([*prefix, self.program, *arguments], environment))
        return self.started[-1]

    def open(self, **options):
        return self.start(**options).opened()

    def group(self, size, **options):
        ranks = [self.start(**options) for _ in range(size)]
        connect([rank.opened() for rank in ranks])
        return ranks

    def close(self):
        for rank in self.started:
            rank.close()


def sealed(body):
    """Makes an address from these contents, with their eight bytes of checksum in front."""
    digest = 0xCBF29CE484222325
    for byte in body:
        digest = (digest ^ byte) * 0x100000001B3 % 2**64
    return (digest.to_bytes(8, "little") + body).hex()


def introduce(ranks):
    for number, rank in enumerate(ranks):
        rank.send(number, *(each.address for each in ranks))


def connect(ranks):
    introduce(ranks)
    for rank in ranks:
        rank.transport = rank.ok()
    return ranks


def tell(ranks, *command):
    for rank in ranks:
        rank.send(*command)


def run(ranks, *command):
    """Each rank checks the result itself, and crashes on a wrong one."""
    tell(ranks, *command)
    for rank in ranks:
        rank.ok()


def finish(ranks):
    run(ranks, "finish")
    for rank in ranks:
        rank.ends_well()


def work_and_finish(ranks):
    run(ranks, "reduce", 1 << 20)
    run(ranks, "gather", 1 << 20)
    finish(ranks)


def errors_within(seconds, ranks):
    start = time.monotonic()
    errors = [rank.error() for rank in ranks]
    assert time.monotonic() - start < seconds, errors
    return errors
