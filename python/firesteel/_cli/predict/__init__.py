"""`firesteel predict` gives a new file's rows the clusters that `firesteel fit` found.

The options are here, and `job` runs the command.
"""

import argparse
from typing import Any

from firesteel import _installation
from firesteel._cli import options


def add_parser(subparsers: Any) -> None:
    summary = "give the rows of a new file the clusters that `fit` found"
    parser = subparsers.add_parser("predict", help=summary, description=summary)
    parser.set_defaults(run=run)
    add = parser.add_argument
    add("fitted", metavar="DIR", help="the folder that `firesteel fit` wrote")
    summary = "one file if it ends in .csv or .parquet, or else a folder in the input's format"
    add("--output", required=True, metavar="OUT", help=summary)
    add("--overwrite", action="store_true", help="replace the result of an earlier run")
    options.add_distance(parser)
    add("--missing", choices=["drop"], help="give no cluster to the rows that lack a value")
    options.add_marks(parser, "marks for no value, beside the fit's")
    options.add_input(parser)


def run(arguments: argparse.Namespace) -> int:
    # PySpark is imported only here, since the other commands work without it.
    _installation.make_pyspark_importable()
    from firesteel._cli import session
    from firesteel._cli.predict import job

    session.run("firesteel predict", job.run, arguments)
    return 0
