"""Tells which cells of a CSV file are numbers. The patterns mean the same to Python and to Java."""

import re
from dataclasses import dataclass
from typing import Optional, Tuple

_SPACES = " \u00a0\u202f"
_BLANK = f"[\\s{_SPACES}]"
_MINUS = "\u2212"
_CURRENCY = "(?:[A-Z]{0,2}[$\u00a3\u00a5\u20a0-\u20bf]|[A-Z]{3} )"
#: This matches the sign of a currency or of a percentage.
MONEY = "[$%\u00a3\u00a5\u20a0-\u20bf]"

#: This matches what was meant as a number, even with a currency or a unit, but not a date.
LIKE_A_NUMBER = (
    rf"^(?![0-9]{{1,4}}\.[0-9]{{1,2}}\.(?:[0-9]{{2}}|[0-9]{{4}})$)"
    rf"[(']?[-+{_MINUS}]?{_CURRENCY}?{_BLANK}*[-+{_MINUS}]?[.,]?[0-9][0-9.,'\u2019{_SPACES}]*"
    rf"(?:[eE][-+]?[0-9]+)?[^0-9\s]{{0,5}}$"
)


def is_like_a_number(cell: str) -> bool:
    return re.match(LIKE_A_NUMBER, cell) is not None


@dataclass(frozen=True)
class Notation:
    decimal: str
    thousands: Optional[str]

    @property
    def pattern(self) -> str:
        whole, mark = "[0-9]+", f"[{self.decimal}]"
        if self.thousands:
            groups = "".join(f"\\u{ord(each):04x}" for each in self._groups)
            whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{groups}][0-9]{{3}})+)"
        return f"^[-+{_MINUS}]?(?:{whole}(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:[eE][-+]?[0-9]+)?$"

    @property
    def translation(self) -> Tuple[str, str]:
        """Return the arguments with which SQL's `translate` makes a number plain."""
        return self.decimal + _MINUS + self._groups, ".-"

    @property
    def _groups(self) -> str:
        return _SPACES if self.thousands == " " else self.thousands or ""


def options_for(cell: str) -> str:
    """Return the options that would read `cell` as a number, with alternatives if it is unclear."""
    cures = []
    for decimal, marks in ((",", ". '"), (".", ", '")):
        for thousands in (None, *marks):
            if re.match(Notation(decimal, thousands).pattern, cell):
                grouped = f' --thousands "{thousands}"' if thousands else ""
                cures.append(f'--decimal "{decimal}"{grouped}')
                break
    return " or ".join(cures)
