"""Starts child processes whose output a test can wait for."""

import contextlib
import os
import re
import signal
import subprocess
import threading
import time
from pathlib import Path

# Only a failing test waits for so many seconds, so the limit is generous to a slow machine.
PATIENCE = 120


def eventually(check, what, within=PATIENCE):
    """Returns the first true result of `check`."""
    start = time.monotonic()
    while not (result := check()):
        waited = time.monotonic() - start
        assert waited < within, f"waited {within} s for {what}"
        time.sleep(min(0.01 + waited / 10, 0.25))
    return result


class Process:
    """Owns a process and its descendants. Their output goes to `lines` and to the file `log`."""

    def __init__(self, command, log, environment, **options):
        self.log = log
        self.lines = []
        self._ended = False
        self._changed = threading.Condition()
        self._popen = subprocess.Popen(
            [str(word) for word in command],
            env={**os.environ, **environment},
            cwd=log.parent,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            start_new_session=True,
            **options,
        )
        threading.Thread(target=self._read, daemon=True).start()

    def wait_for(self, pattern, since=0, within=PATIENCE):
        """Waits for and returns the first match of `pattern`, from line number `since` on."""

        def search():
            return next(filter(None, (re.search(pattern, x) for x in self.lines[since:])), None)

        with self._changed:
            self._changed.wait_for(lambda: search() or self._ended, within)
            found = search()
        assert found, f"no {pattern!r} in {self.log}, which ends:\n" + "".join(self.lines[-30:])
        return found

    def children(self):
        found = []
        for listing in Path(f"/proc/{self._popen.pid}/task").glob("*/children"):
            with contextlib.suppress(OSError):
                found += map(int, listing.read_text().split())
        return found

    def close(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._popen.pid, signal.SIGKILL)
        self._popen.wait()

    def _read(self):
        with self._popen.stdout as output, self.log.open("w", buffering=1) as file:
            for line in output:
                file.write(line)
                with self._changed:
                    self.lines.append(line)
                    self._changed.notify_all()
        with self._changed:
            self._ended = True
            self._changed.notify_all()
