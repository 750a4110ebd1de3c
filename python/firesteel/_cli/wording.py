"""Writes numbers, lists and options for people to read."""

import math
import re
import shlex
from typing import Iterable, Mapping

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_MOST_LISTED = 40


def number(value: float, spread: float = math.nan) -> str:
    """Show three significant digits, or more if values that vary by `spread` would look alike."""
    if not math.isfinite(value):
        return "-"
    size = abs(value)
    # A value that is this small beside its column's spread is only rounding noise.
    if size == 0 or size < spread * 1e-12:
        return "0"
    if not 1e-6 <= size < 1e15:
        digits, _, power = f"{value:.2e}".partition("e")
        return f"{digits} \u00d7 10{str(int(power)).translate(_SUPERSCRIPTS)}"
    decimals = 2 - math.floor(math.log10(size))
    if size * 1e-12 < spread < size:
        decimals = max(decimals, 1 - math.floor(math.log10(spread)))
    text = f"{value:,.{max(decimals, 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def percent(share: float) -> str:
    """Show a percentage, which is 0% or 100% only if the share is exactly that."""
    if not math.isfinite(share):
        return "-"
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share:.{0 if share in (0, 1) else 1}%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Iterable[str]) -> str:
    texts = list(items)
    more = f" and {len(texts) - _MOST_LISTED:,} more" if len(texts) > _MOST_LISTED else ""
    return ", ".join(texts[:_MOST_LISTED]) + more


def by_column(counts: Mapping[str, int]) -> str:
    return listed(f"{name} ({count:,})" for name, count in counts.items())


def option(name: str, *values: str) -> str:
    """Write an option with its values, for pasting into a shell."""
    # argparse drops a bare `--`, so it gets a leading space, which the option for marks strips.
    values = tuple(" --" if value == "--" else value for value in values)
    is_like_option = re.compile(r"-(?!$|\d+$|\d*\.\d+$)").match
    plain = [shlex.quote(value) for value in values if not is_like_option(value)]
    joined = [f"{name}={shlex.quote(value)}" for value in values if is_like_option(value)]
    return " ".join([name, *plain, *joined] if plain or not joined else joined)
