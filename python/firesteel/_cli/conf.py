"""`firesteel conf`: the line for spark-defaults.conf, with the Java options that it has already."""

import argparse
import os
import re
import sys
from pathlib import Path
from typing import Any

from firesteel import _installation

_KEY = "spark.driver.defaultJavaOptions"
# In a Java properties file, a backslash escapes any character, the end of a line too.
_PROPERTY = re.compile(
    r"[ \t\f]*(?:[#!][^\n]*|(?P<key>(?:\\.|[^\s=:\\])*)[ \t\f]*[=:]?(?P<value>(?:\\.|[^\n\\])*))",
    re.DOTALL,
)
_AGENT = r"-javaagent:{0}*firesteel-spark{0}*\.jar"
_EARLIER_AGENT = re.compile(
    r"\s*(?:{})".format(
        "|".join(q + _AGENT.format(f"[^{q}]" if q else r"\S") + q for q in ('"', "'", ""))
    )
)


def add_parser(subparsers: Any) -> None:
    summary = "print the lines for spark-defaults.conf that speed up unchanged jobs"
    subparsers.add_parser("conf", help=summary, description=summary).set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    home = _installation.spark_home()
    agent = _as_property(_agent_option(_installation.jar_for_home(home)))
    # Only a key's last line counts, so ours must repeat the options of the file that it joins.
    output = Path("/dev/stdout")
    is_appending = output.is_file() and output.stat().st_size > 0
    defaults = Path(os.environ.get("SPARK_CONF_DIR") or home / "conf", "spark-defaults.conf")
    earlier = _java_options(output if is_appending else defaults)
    options = f"{_EARLIER_AGENT.sub('', earlier)} {agent}".strip()
    if not (is_appending and agent in earlier):
        # The blank lines end a last line that lacks its newline, or that ends in a backslash.
        comment = (
            "# Stock KMeans trains on Firesteel. The jar must be at this path where drivers run."
        )
        sys.stdout.buffer.write(
            f"\n\n{comment}\n{_KEY}  {options}\n".encode(errors="surrogateescape")
        )
    return 0


def _java_options(file: Path) -> str:
    """Return the value that Spark would read, on one line and with its escapes as they are."""
    try:
        text = file.read_text("utf-8", "surrogateescape") if file.exists() else ""
    except OSError as error:
        raise _installation.InstallationError(
            f"Cannot keep the options of {file}: {error}"
        ) from error
    values = [found["value"] for found in _PROPERTY.finditer(text) if found["key"] == _KEY]
    return re.sub(r"\\\n[ \t\f]*|(\\.)", r"\1", values[-1]).strip() if values else ""


def _agent_option(jar: Path) -> str:
    """Quote as Spark's launcher expects."""
    if "=" in str(jar):
        raise _installation.InstallationError(
            f"Java cannot load an agent from a path that has '=' in it. Move {jar}."
        )
    option = f"-javaagent:{jar}"
    if not re.search(r"""[\s'"\\]""", option):
        return option
    return '"' + re.sub(r'(["\\])', r"\\\1", option) + '"'


def _as_property(value: str) -> str:
    return value.replace("\\", "\\\\")
