"""Defines the options that `fit` and `predict` share."""

import argparse
from typing import Any, Callable, Tuple


def add_input(parser: Any) -> None:
    """Add the options that name the input, and say how to read it and on which Spark."""
    add = parser.add_argument
    add("input", metavar="INPUT", help="a file or a folder of files; local, unless it is a URI")
    add("--format", choices=["csv", "parquet"], help="default: what the file's name ends in")

    add = parser.add_argument_group("CSV").add_argument
    add("--encoding", default="utf-8", help="such as windows-1252 or utf-16 (default: utf-8)")
    add("--delimiter", type=_character, metavar="C", help="default: , or ; or tab or |")
    add("--decimal", choices=[".", ","], metavar="C", help="the decimal mark: . or ,")
    add("--thousands", type=_character, metavar="C", help="the mark between groups of digits")
    add("--header", choices=["yes", "no"], help="whether the first row names the columns")
    add("--skip-rows", type=integer_from(0), default=0, metavar="N", help="rows above the table")
    add("--skip-footer", type=integer_from(0), metavar="N", help="rows below it, such as totals")

    add = parser.add_argument_group("Spark").add_argument
    add("--master", default="local[*]", metavar="URL", help="default: local[*]")
    add("--conf", action="append", default=[], type=_setting, metavar="KEY=VALUE")


def add_list(parser: Any, option: str, metavar: str, help: str, **more: Any) -> None:
    """Add an option that may be repeated, since a value like `-x` needs the form `--option=-x`."""
    parser.add_argument(
        option, nargs="+", action="extend", default=[], metavar=metavar, help=help, **more
    )


def add_marks(parser: Any, help: str) -> None:
    add_list(parser, "--missing-marks", "MARK", help, type=str.strip)


def add_distance(parser: Any) -> None:
    summary = "also write each row's distance from its cluster's centre"
    parser.add_argument("--add-distance", action="store_true", help=summary)


def integer_from(least: int, end: int = 2**31) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if not least <= int(text) < end:
            raise argparse.ArgumentTypeError(f"must be from {least} to {end - 1}")
        return int(text)

    return integer


def _character(text: str) -> str:
    character = "\t" if text in ("tab", "\\t") else text
    if len(character) != 1 or character.isalnum() or character in '"\\\r\n':
        raise argparse.ArgumentTypeError(f"{text!r} is not one separating character, nor 'tab'")
    return character


def _setting(text: str) -> Tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    return key, value
