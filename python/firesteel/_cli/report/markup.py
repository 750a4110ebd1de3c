"""Builds HTML and SVG. Whatever is not `Markup` is escaped, so a user's text stays text."""

from html import escape
from typing import Iterable

#: The largest cluster gets the first colour, and so on.
COLOURS = [
    *("#4269d0", "#ef8a17", "#3ca951", "#d1383a", "#9c6bd8"),
    *("#1fb0b8", "#e569b3", "#9c6b4e", "#b5b01c", "#6b7280"),
    *("#97bbf5", "#f7c27e", "#9bd8a4", "#f59a96", "#cdb3ef"),
    *("#93dfe3", "#f5b8dd", "#cfae98", "#dedb8a", "#b9bec7"),
]
#: The clusters that are too small to be described share this colour.
GREY = "#d5d8dc"


class Markup(str):
    """Marks text that is HTML already, and so must not be escaped."""


def tag(name: str, *content: str, **attributes: object) -> Markup:
    """Build an element. Write `_` for `-` in an attribute's name, and `class_` for `class`."""
    written = "".join(
        f' {key.strip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
    )
    return Markup(f"<{name}{written}>{joined(content)}</{name}>")


def joined(parts: Iterable[str]) -> Markup:
    return Markup("".join(part if isinstance(part, Markup) else escape(part) for part in parts))


def table(head: Iterable[str], rows: Iterable[Iterable[Markup]], kind: str) -> Markup:
    """Build a table that scrolls if it is wide. The cells of `rows` must have their tags."""
    lines = [tag("tr", *(tag("th", name) for name in head)), *(tag("tr", *row) for row in rows)]
    return tag("div", tag("table", Markup("\n".join(lines)), class_=kind), class_="scroll")


def label(cluster: int, rank: int) -> Markup:
    swatch = tag("span", class_="swatch", style=f"background:{COLOURS[rank]}")
    return joined([swatch, str(cluster)])
