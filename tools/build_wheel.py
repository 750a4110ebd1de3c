"""Has Hatch put both jars into the wheel, and builds them first if pip has only the sources."""

import os
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

LINES = {"spark3.5": "2.12", "spark4": "2.13"}


class JarsHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if not os.environ.get("FIRESTEEL_JARS_ARE_BUILT"):
            # pip's PYTHONPATH would hide the build's own tools from it.
            environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
            subprocess.run(["make", "jar-3.5", "jar-4"], cwd=self.root, env=environment, check=True)
        for line, scala in LINES.items():
            name = f"firesteel-{line}_{scala}-{self.metadata.version}.jar"
            jar = Path(self.root, "jvm-shim/target", line, name)
            build_data["force_include"][str(jar)] = f"firesteel/_jars/{name}"
