"""Times k-means on rows that must come from a slow disk.

`cold_disk.py MB_PER_SECOND REQUESTS_PER_SECOND TIME_FIT DIRECTORY COLUMNS K`

The directory holds `values.f32`. The budget is a tenth of that file, and the fit runs in control
groups of its own, which throttle its reads and leave it little page cache. A rate of 0 has no
limit. This needs root, and version 1 of control groups.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

PAGE_CACHE = 40_000_000


def new_group(controller: str, cleanup: ExitStack) -> Path:
    """Makes a control group within this process's own."""
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    own = next(line.split(":")[2] for line in lines if f":{controller}:" in line)
    group = Path(f"/sys/fs/cgroup/{controller}{own}/firesteel-{os.getpid()}")
    group.mkdir()
    cleanup.callback(group.rmdir)
    return group


def main(speed: str, requests: str, time_fit: str, directory: str, columns: str, k: str) -> None:
    size = Path(directory, "values.f32").stat().st_size
    device = Path(tempfile.gettempdir()).stat().st_dev
    disk = f"{os.major(device)}:{os.minor(device)}"
    with ExitStack() as cleanup:
        memory, reads = new_group("memory", cleanup), new_group("blkio", cleanup)
        # time_fit also holds its input.
        (memory / "memory.limit_in_bytes").write_text(str(size + size // 10 + PAGE_CACHE))
        (reads / "blkio.throttle.read_bps_device").write_text(f"{disk} {int(speed) * 10**6}")
        (reads / "blkio.throttle.read_iops_device").write_text(f"{disk} {requests}")
        enter = f'echo $$ > {memory}/cgroup.procs && echo $$ > {reads}/cgroup.procs && exec "$@"'
        command = ["sh", "-c", enter, "sh", time_fit, directory, columns, k, "euclidean", "20", "1"]
        environment = {**os.environ, "FIRESTEEL_BUDGET": str(size // 10)}
        run = json.loads(subprocess.check_output(command, env=environment))
    read = sum(run["bytes_from_disk"]) / size
    written = 512 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock / size
    print(
        f"It took {run['seconds']:.1f} s, and {run['processor_seconds']:.1f} s of processor time."
    )
    print(f"It read {read:.1f} times the rows, and wrote {written:.1f} times. Cost: {run['cost']}")


if __name__ == "__main__":
    main(*sys.argv[1:])
