"""Writes the UCX that the jar carries: `python tools/bundle_ucx.py OUT_DIR`.

The libraries are conda-forge's, stripped and given private file, library and symbol names, so that
they never mix with another UCX in the same JVM.
"""

import argparse
import asyncio
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from rattler import Client, Gateway
from rattler.package_streaming import download_and_extract

# Each package is a conda spec and its SHA-256. Both are built for glibc 2.17.
UCX = (
    "ucx ==1.22.0 h0b9aa6c_1",
    "2863749b3d3c15f9c3c265907d16fddaf7d2c798e083fcba0c2cbadc3ab33df2",
)
PATCHELF = (
    "patchelf ==0.19.2 hee9eb32_0",
    "74ba13a7cd793cae441317d1963f824b1c45f49adde34f9801b3c766986592c5",
)

# The RDMA modules load only where the host has rdma-core.
LIBRARIES = [
    "lib/libucm",
    "lib/libucs",
    "lib/libuct",
    "lib/libucp",
    "lib/ucx/libuct_ib",
    "lib/ucx/libuct_ib_efa",
    "lib/ucx/libuct_ib_mlx5",
]

# native/ucx-sys/src/library.rs expects this suffix and prefix. UCX loads only modules that have its
# own suffix.
SUFFIX = ".firesteel.so"
SYMBOL_PREFIX = "firesteel_"

# UCX looks this symbol up by name, in one module at a time, so it gets no prefix.
MODULE_ENTRY_POINT = "ucs_module_global_init"

SETTINGS = Path(__file__).with_name("ucx.conf")


async def fetch(spec: str, sha256: str, directory: Path) -> Path:
    """Unpacks one conda-forge package, without its dependencies."""
    [[record]] = await Gateway().query(["conda-forge"], ["linux-64"], [spec], recursive=False)
    await download_and_extract(Client(), record.url, directory, bytes.fromhex(sha256))
    return directory


def without_build_prefix(binary: bytes) -> bytes:
    """Points the compiled-in search paths for modules and settings where no file can be."""

    def shorten(text: re.Match[bytes]) -> bytes:
        shorter = re.sub(rb"/home/conda/[\w/.-]*?_placehold\w*", b"/dev/null", text[0])
        return shorter.ljust(len(text[0]), b"\0")

    return re.sub(rb"/home/conda/[^\0]*", shorten, binary)


def exported_symbols(library: Path) -> set[str]:
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    return {line.split()[-1] for line in listing.splitlines()}


def make_private(libraries: list[Path], patchelf: Path, scratch: Path) -> None:
    symbols = set().union(*map(exported_symbols, libraries)) - {MODULE_ENTRY_POINT}
    renames = scratch / "renames"
    renames.write_text("".join(f"{name} {SYMBOL_PREFIX}{name}\n" for name in sorted(symbols)))
    needed = []
    for library in libraries:
        needed += ["--replace-needed", library.name.replace(SUFFIX, ".so.0"), library.name]
    for library in libraries:
        subprocess.run(["strip", "--strip-unneeded", library], check=True)
        for edit in (["--set-soname", library.name], needed, ["--rename-dynamic-symbols", renames]):
            subprocess.run([patchelf, *edit, library], check=True)


def build(bundle: Path, scratch: Path) -> None:
    package = asyncio.run(fetch(*UCX, scratch / "ucx"))
    patchelf = asyncio.run(fetch(*PATCHELF, scratch / "patchelf")) / "bin/patchelf"
    (bundle / "lib/ucx").mkdir(parents=True)
    (bundle / "etc/ucx").mkdir(parents=True)
    for name in LIBRARIES:
        original = (package / f"{name}.so.0").read_bytes()
        (bundle / f"{name}{SUFFIX}").write_bytes(without_build_prefix(original))
    make_private([bundle / f"{name}{SUFFIX}" for name in LIBRARIES], patchelf, scratch)
    shutil.copyfile(SETTINGS, bundle / "etc/ucx/ucx.conf")
    shutil.copyfile(package / "info/licenses/LICENSE", bundle / "LICENSE")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, metavar="OUT_DIR", help="an earlier bundle is replaced")
    out: Path = parser.parse_args().out
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        parser.error("UCX is bundled for Linux on x86-64 only")
    if any(out.glob("*")) and not (out / f"lib/libucp{SUFFIX}").exists():
        parser.error(f"{out} holds something other than a UCX bundle")
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        bundle = Path(scratch, "bundle")
        build(bundle, Path(scratch))
        shutil.rmtree(out)
        bundle.rename(out)


if __name__ == "__main__":
    main()
