"""Numbers stored as text."""

import math
import re
from typing import Literal

from xlfit.core.errors import InputError

DecimalMark = Literal[".", ","]

MISSING_WORDS = frozenset({"", "na", "n/a", "nan", "-", "#n/a"})

_PASTED = str.maketrans({"−": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "’": "'"})


def _pattern(mark: str, separator: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?P<group>[{separator} '])\d{{3}}(?:(?P=group)\d{{3}})*|\d+"
    return re.compile(
        rf"(?P<digits>[+-]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+))"
        r"(?:[eE](?P<exponent>[+-]?\d{1,4}))? ?(?P<percent>%)?",
        re.ASCII,
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def is_missing(text: str) -> bool:
    """Whether the text stands for a gap in the data."""
    return text.strip().lower() in MISSING_WORDS


def read_with_mark(text: str, mark: DecimalMark) -> float | None:
    """The number that the text is where `mark` is the decimal mark, if it is one."""
    match = _PATTERNS[mark].fullmatch(text.translate(_PASTED).strip())
    if match is None:
        return None
    digits = match["digits"].replace(match["group"] or " ", "").replace(",", ".")
    exponent = int(match["exponent"] or 0) - (2 if match["percent"] else 0)
    number = float(f"{digits}e{exponent}")
    return number if math.isfinite(number) else None


def read_number(text: str, among_commas: bool = False) -> float | None:
    """The number that the text is, or None. An ambiguous one is refused.

    `1,234` is always ambiguous. `1.234` is so only `among_commas`: beside decimal commas.
    """
    if text[:1].isalpha():
        return None
    with_point, with_comma = read_with_mark(text, "."), read_with_mark(text, ",")
    if with_point is None or with_comma is None:
        return with_comma if with_point is None else with_point
    if with_point != with_comma and (among_commas or "," in text):
        low, high = sorted((with_point, with_comma), key=abs)
        raise InputError(
            f'the text "{text.strip()}" could mean {low:g} or {high:g}; store it as a number'
        )
    return with_point


def has_decimal_comma(text: str) -> bool:
    """Whether the text is a number only if the comma is the decimal mark."""
    return read_with_mark(text, ",") is not None and read_with_mark(text, ".") is None
