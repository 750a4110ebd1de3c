"""Installs conda-forge's OpenJDK: `python tools/install_java.py VERSION PREFIX`."""

import asyncio
import sys

from rattler import VirtualPackage, install, solve


async def main(version: str, prefix: str) -> None:
    records = await solve(
        ["conda-forge"], [f"openjdk =={version}"], virtual_packages=VirtualPackage.detect()
    )
    await install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
