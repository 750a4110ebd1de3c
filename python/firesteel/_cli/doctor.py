"""`firesteel doctor` submits the class `firesteel.Doctor` with this installation's jar."""

import argparse
import os
from typing import Any

from firesteel import _installation

_HELP = """\
usage: firesteel doctor [SPARK_SUBMIT_OPTION ...]

Check a cluster: each executor's versions, CPU, memory and network. Give the options of a real
job, such as --master and --conf. The exit status is 1 if there is a problem."""


def add_parser(subparsers: Any) -> None:
    # No argument can start with NUL, so argparse leaves all options to spark-submit.
    parser = subparsers.add_parser(
        "doctor", help="check a cluster", prefix_chars="\0", add_help=False
    )
    parser.add_argument("options", nargs="*")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    if {"-h", "--help"} & set(arguments.options):
        print(_HELP)
        return 0
    home = _installation.spark_home()
    jar = _installation.jar_for_home(home)
    submit = home / "bin/spark-submit"
    command = [str(submit), *arguments.options, "--class", "firesteel.Doctor", jar.as_uri()]
    os.execve(submit, command, {**os.environ, "SPARK_HOME": str(home)})
