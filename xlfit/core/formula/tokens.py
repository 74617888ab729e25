"""Cutting typed text into numbers, names and symbols, and deciding what each comma means."""

import math
import re
from collections.abc import Collection, Iterator
from decimal import Decimal
from typing import Literal, NamedTuple

from xlfit.core.errors import InputError

OPENERS, CLOSERS = "([{", ")]}"
COMPARISONS = ("=", "<=", ">=", "<", ">")

# One character for one, so that positions still refer to what was typed.
_PLAIN = str.maketrans("−–‐‑×·⋅∙∗÷′’″”\u200b\ufeff", "----*****/''\"\"  ")
_SYNONYMS = {
    "**": "^",
    "==": "=",
    "=<": "<=",
    "=>": ">=",
    "≤": "<=",
    "⩽": "<=",
    "≥": ">=",
    "⩾": ">=",
}
_RAISED_DIGITS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_LOWERED = str.maketrans(_RAISED_DIGITS + "⁻", "0123456789-")

_EXPONENT = r"(?:[eE][-+]?[0-9]+)?"
_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+){_EXPONENT})
    |(?P<raised>⁻?[{_RAISED_DIGITS}]+)
    |(?P<name>π|[^\W\dπ{_RAISED_DIGITS}][^\Wπ{_RAISED_DIGITS}]*)
    |(?P<symbol>\*\*|[<>=!]=|=[<>]|<>|\S)""",
    re.VERBOSE,
)
_WITH_COMMA = re.compile(rf"[0-9]+,[0-9]+{_EXPONENT}")
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]+)?(?![0-9]|[eE][-+]?[0-9])")


class Token(NamedTuple):
    kind: Literal["number", "raised", "name", "symbol"]
    text: str
    """In its plain spelling: `^` for `**`, `pi` for `π`, `2` for `²`, `1.5` for `1,5`."""
    start: int
    end: int


def shorten(text: str, width: int = 30) -> str:
    """Typed text, cut to fit in a message."""
    text = " ".join(text.split())
    return text if len(text) <= width else text[: width - 1] + "…"


def error_at(text: str, start: int, problem: str) -> InputError:
    return InputError(f'At position {start + 1} of "{shorten(text, 50)}", {problem}.')


def split_list(text: str) -> tuple[str, ...]:
    """The items of a list, which `;` or a line break separates except inside brackets."""
    cuts, depth = [-1], 0
    for index, character in enumerate(text):
        depth = max(0, depth + (character in OPENERS) - (character in CLOSERS))
        if character in ";\n" and not depth:
            cuts.append(index)
    items = (text[a + 1 : b].strip() for a, b in zip(cuts, [*cuts[1:], len(text)], strict=True))
    return tuple(item for item in items if item)


def tokenize(text: str, start: int, listing: Collection[str]) -> Iterator[Token]:
    """`listing` holds the functions that take several arguments."""
    plain = text.translate(_PLAIN)
    with_semicolon = _brackets_with_semicolon(plain)
    comma_separates = [False]
    function = ""
    while match := _TOKEN.search(plain, start):
        word, (start, end) = match[0], match.span()
        if match.lastgroup == "number":
            if not comma_separates[-1] and (longer := _WITH_COMMA.match(plain, start)):
                _refuse_thousands(text, start)
                word, end = longer[0].replace(",", "."), longer.end()
            yield Token("number", word, start, end)
        elif match.lastgroup == "raised":
            yield Token("raised", word.translate(_LOWERED), start, end)
        elif match.lastgroup == "name":
            yield Token("name", "pi" if word == "π" else word, start, end)
        else:
            if word in OPENERS:
                comma_separates.append(function in listing and start not in with_semicolon)
            elif word in CLOSERS and len(comma_separates) > 1:
                comma_separates.pop()
            yield Token("symbol", _SYNONYMS.get(word, word), start, end)
        function, start = word.lower(), end


def read_number(text: str, token: Token) -> Decimal:
    size = abs(float(token.text))
    if not token.text.lower().partition("e")[0].strip("-0."):
        return Decimal(0)
    if not 0 < size < math.inf:
        problem = f"{shorten(token.text)} is out of range: keep numbers within 1E-308 to 1E308"
        raise error_at(text, token.start, problem)
    return Decimal(token.text)


def _brackets_with_semicolon(text: str) -> set[int]:
    found: set[int] = set()
    unclosed: list[int] = []
    for index, character in enumerate(text if ";" in text else ""):
        if character in OPENERS:
            unclosed.append(index)
        elif character in CLOSERS and unclosed:
            unclosed.pop()
        elif character == ";" and unclosed:
            found.add(unclosed[-1])
    return found


def _refuse_thousands(text: str, start: int) -> None:
    if match := _THOUSANDS.match(text, start):
        typed = shorten(match[0], 20)
        ways = typed.replace(",", "")
        if typed.count(",") == 1 and "." not in typed:
            ways += f" or {typed.replace(',', '.')}"
        advice = f"write {ways}, or give it a name in the values argument"
        raise error_at(text, start, f"{typed} is ambiguous: {advice}")
