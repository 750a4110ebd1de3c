"""Runs the `firesteel` command. Each subcommand has a function `add_parser` and a `run`.

`fit` and `predict` read a file through `tables`, and turn its columns into features through
`preparation`. They tell of the result through `report`. Each of these packages may use those
named before it, and the modules beside them.

The command may use all the rest of `firesteel`, and nothing but `__main__` uses it. PySpark is
imported only once a subcommand needs it, since Spark's home may have to be found first.
"""

import argparse
import sys
from typing import Optional, Sequence

from firesteel import __version__
from firesteel._cli import conf, doctor, fit, predict
from firesteel._cli.console import say
from firesteel._cli.refusal import Refusal
from firesteel._installation import InstallationError


def main(argv: Optional[Sequence[str]] = None) -> int:
    parser = argparse.ArgumentParser(prog="firesteel", description="K-means for Apache Spark.")
    parser.add_argument("--version", action="version", version=f"firesteel {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in (fit, predict, conf, doctor):
        command.add_parser(subparsers)
    arguments = parser.parse_args(argv)
    try:
        return int(arguments.run(arguments))
    except (InstallationError, Refusal) as error:
        say(f"firesteel: {error}", sys.stderr)
        return 1
