"""`firesteel conf` prints a line for spark-defaults.conf, which keeps the file's Java options."""

import argparse
import os
import re
import sys
from pathlib import Path
from typing import Any, List

from firesteel import _installation
from firesteel._cli.refusal import Refusal

_KEY = "spark.driver.defaultJavaOptions"
_COMMENT = "# Adds Firesteel's agent. This line overrides any above with its key, so edit this one."
# In a Java properties file, a backslash escapes any character, the end of a line too.
_PROPERTY = re.compile(
    r"[ \t\f]*(?:[#!][^\n]*|(?P<key>(?:\\.|[^\s=:\\])*)[ \t\f]*[=:]?(?P<value>(?:\\.|[^\n\\])*))",
    re.DOTALL,
)
# This matches one option, as Spark's launcher splits them. The file doubles each backslash.
_OPTION = re.compile(r"""(?:\\\\\\?.|"(?:\\\\\\?.|[^"])*"|'[^']*'|\S)+""")
_AGENT = re.compile(r"""["']?-javaagent:(.*/)?firesteel[^/]*\.jar["']?""")


def add_parser(subparsers: Any) -> None:
    summary = "print the lines for spark-defaults.conf that speed up unchanged jobs"
    subparsers.add_parser("conf", help=summary, description=summary).set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    home = _installation.spark_home()
    agent = _agent_option(_installation.jar_for_home(home)).replace("\\", "\\\\")
    # Only a key's last line counts, so ours must repeat the options of the file that it joins.
    output = Path("/dev/stdout")
    is_appending = output.is_file() and output.stat().st_size > 0
    defaults = Path(os.environ.get("SPARK_CONF_DIR") or home / "conf", "spark-defaults.conf")
    lines = _java_options(output if is_appending else defaults)
    # A line that has only our agent is an earlier run's, and may hide the options before it.
    kept = [line for line in lines if not (line and all(map(_AGENT.fullmatch, line)))]
    options = [it for line in kept[-1:] for it in line if not _AGENT.fullmatch(it)] + [agent]
    if not (is_appending and lines and sorted(lines[-1]) == sorted(options)):
        # The blank lines end a last line that lacks its newline, or that ends in a backslash.
        text = f"\n\n{_COMMENT}\n{_KEY}  {' '.join(options)}\n"
        sys.stdout.buffer.write(text.encode(errors="surrogateescape"))
    return 0


def _java_options(file: Path) -> List[List[str]]:
    """Return the options of each line that has the key, with their escapes as they are."""
    try:
        text = file.read_text("utf-8", "surrogateescape") if file.exists() else ""
    except OSError as error:
        raise Refusal(f"cannot keep the Java options of {file}: {error}") from error
    values = [found["value"] for found in _PROPERTY.finditer(text) if found["key"] == _KEY]
    return [_OPTION.findall(re.sub(r"\\\n[ \t\f]*|(\\.)", r"\1", value)) for value in values]


def _agent_option(jar: Path) -> str:
    """Return the option that loads the agent, quoted as Spark's launcher expects."""
    if "=" in str(jar):
        raise _installation.InstallationError(
            f"Java cannot load an agent from a path that has '=' in it. Move {jar}."
        )
    option = f"-javaagent:{jar}"
    if not re.search(r"""[\s'"\\]""", option):
        return option
    return '"' + re.sub(r'(["\\])', r"\\\1", option) + '"'
