"""Lays out the native files as the jar holds them, with the MANIFEST that the loader checks.

stage_native.py LIBRARY OUT_DIR [UCX_DIR]
"""

import hashlib
import shutil
import sys
from pathlib import Path


def stage(library: Path, out: Path, ucx: Path | None = None) -> None:
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)
    if ucx:
        shutil.copytree(ucx, out / "ucx")
    shutil.copy2(library, out)
    files = sorted(path for path in out.rglob("*") if path.is_file())
    lines = [
        f"{hashlib.sha256(path.read_bytes()).hexdigest()} {path.relative_to(out)}\n"
        for path in files
    ]
    (out / "MANIFEST").write_text("".join(lines))


if __name__ == "__main__":
    stage(*map(Path, sys.argv[1:]))
