"""`firesteel fit` turns a file into a model, the rows' clusters and a report.

The options are here, `job` runs the command, and `training` finds the model.
"""

import argparse
import re
from typing import Any, List

from firesteel import _installation
from firesteel._cli import options

_MOST_KS = 1000
_LARGEST_K = 65_536


def add_parser(subparsers: Any) -> None:
    summary = "cluster the rows of a Parquet or CSV file"
    parser = subparsers.add_parser("fit", help=summary, description=summary)
    parser.set_defaults(run=run)
    add = parser.add_argument
    add(
        "--k",
        required=True,
        type=_ks,
        help="the number of clusters; of several, as in 2-10 or 4,8,16, the best silhouette wins",
    )
    summary = "choose the options that are not given (default: unless one prepares the columns)"
    add("--auto", action="store_true", default=None, help=summary)
    add("--no-auto", action="store_false", default=None, dest="auto", help="choose no option")
    add("--output", metavar="FOLDER", help="default: NAME-ALGORITHM, for an INPUT called NAME")
    add("--overwrite", action="store_true", help="replace the results of an earlier run")
    options.add_distance(parser)
    _add_preparation(parser.add_argument_group("Preparing the columns"))
    _add_training(parser.add_argument_group("Training"))
    options.add_input(parser)


def _add_preparation(group: Any) -> None:
    add = group.add_argument
    add("--columns", nargs="+", metavar="NAME", help="the features (default: all numeric columns)")
    options.add_list(group, "--exclude", "NAME", "columns to leave out, such as identifiers")
    options.add_list(group, "--categorical", "NAME", "features that hold categories")
    add(
        "--missing",
        choices=["drop", "impute"],
        help="leave out the rows that lack a value, or fill in the column's median",
    )
    options.add_marks(group, "what stands for no value, such as ? or NA")
    options.add_list(group, "--no-marks-in", "NAME", "text columns in which a mark is a category")
    options.add_list(group, "--log", "NAME", "columns to put on a logarithmic scale")
    add("--clip", action="store_true", help="pull extreme values in, towards the column's others")
    add(
        "--scale",
        nargs="?",
        const="standard",
        choices=["standard", "minmax", "none"],
        help="give the columns one standard deviation (if no value is given) or one range",
    )


def _add_training(group: Any) -> None:
    add, integer_from = group.add_argument, options.integer_from
    add(
        "--algorithm",
        choices=["kmeans", "bisecting", "mixture"],
        default="kmeans",
        help="k-means (the default), bisecting k-means, or a Gaussian mixture",
    )
    add("--weight-column", metavar="NAME", help="the rows' weights")
    add("--distance", choices=["euclidean", "cosine"], default="euclidean")
    add("--max-iter", type=integer_from(0), metavar="N", help="default: 20")
    add("--restarts", type=integer_from(1), metavar="N", help="keep the best of N runs")
    add("--seed", type=integer_from(-(2**63), 2**63), default=1, metavar="N", help="default: 1")
    add(
        "--skip-outlier-splits",
        action="store_true",
        help="pass over any k that only isolates a few outliers",
    )


def run(arguments: argparse.Namespace) -> int:
    # PySpark is imported only here, since the other commands work without it.
    _installation.make_pyspark_importable()
    from firesteel._cli import session
    from firesteel._cli.fit import job

    session.run("firesteel fit", job.run, arguments)
    return 0


def _ks(text: str) -> List[int]:
    ranges = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*([0-9]{1,9})(?:(?:-|\.\.)([0-9]{1,9}))?\s*", part)
        low, high = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
        if not 2 <= low <= high <= _LARGEST_K:
            problem = f"{part!r} is neither a number from 2 to {_LARGEST_K} nor a rising range"
            raise argparse.ArgumentTypeError(f"{problem} such as 2-10")
        ranges.append(range(low, high + 1))
    if sum(map(len, ranges)) > _MOST_KS:
        raise argparse.ArgumentTypeError(f"at most {_MOST_KS} values can be tried at once")
    return sorted({k for values in ranges for k in values})
