"""Lay out the native files as the jar holds them, with the MANIFEST that the loader checks.

stage_native.py LIBRARY UCX_DIR OUT_DIR
"""

import hashlib
import shutil
import sys
from pathlib import Path


def stage(library: Path, ucx: Path, out: Path) -> None:
    shutil.rmtree(out, ignore_errors=True)
    shutil.copytree(ucx, out / "ucx")
    shutil.copy2(library, out)
    files = sorted(path for path in out.rglob("*") if path.is_file())
    lines = [
        f"{hashlib.sha256(path.read_bytes()).hexdigest()} {path.relative_to(out)}\n"
        for path in files
    ]
    (out / "MANIFEST").write_text("".join(lines))
    # Unchanged times let Maven keep the jar that it has.
    newest = max(files, key=lambda path: path.stat().st_mtime)
    shutil.copystat(newest, out / "MANIFEST")


if __name__ == "__main__":
    stage(*map(Path, sys.argv[1:]))
