"""A column of dates or times, written as text, as Excel's serial numbers."""

import datetime as dt
import math
import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from xlfit.core.arrays import Array
from xlfit.layout.table import Values
from xlfit.sheet.block import serial_number
from xlfit.sheet.numerals import is_missing
from xlfit.workbook.datafile.spelling import BadTextError, DateOrder

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = r"[a-z]{3,9}\.?"
_DAY = (
    rf"\d{{1,4}}[-/. ]+(?:\d\d?|{_NAME})[-/., ]+\d{{1,4}}\.?"
    rf"|{_NAME} \d\d?,? \d{{4}}|{_NAME}[- ]\d{{4}}|\d{{4}}-\d\d"
)
_MOMENT = re.compile(
    rf"(?P<day>{_DAY})?(?:(?:^|T|,? +)(?P<hours>\d+):(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d(?:[.,]\d+)?))?\s*(?P<half>[ap]m)?"
    r" ?(?:Z|UTC|(?P<sign>[+-])(?P<zone>\d\d):?(?P<zone_minutes>\d\d)?)?)?",
    re.IGNORECASE,
)
_ISO_LINES = re.compile(r"(?:(?:\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?)?\n)*+")
_MARCH_1900 = dt.datetime(1900, 3, 1)
_LAST_YEAR_OF_THIS_CENTURY = 29  # As in Excel, 29 is 2029 and 30 is 1930.


def is_date(text: str) -> bool:
    return bool(text.strip()) and _MOMENT.fullmatch(text.strip()) is not None


def date_format(serials: Array) -> str:
    if np.nanmax(serials, initial=0) < 367:
        return "[h]:mm:ss"
    return "yyyy-mm-dd hh:mm" if np.nanmax(serials % 1) > 0 else "yyyy-mm-dd"


def read_dates(texts: Sequence[str], given: DateOrder | None) -> Values:
    serials = _read_iso(texts)
    if serials is None:
        serials = _read_in_order(texts, given) if given else _read_in_only_order(texts)
    return Values(serials, date_format(serials))


def _read_iso(texts: Sequence[str]) -> Array | None:
    """The form that programs write, which numpy reads many times as fast."""
    if not _ISO_LINES.fullmatch("\n".join(texts) + "\n"):
        return None
    try:
        since = np.array(texts, "datetime64[us]") - np.datetime64(_MARCH_1900)
    except ValueError:
        return None
    days: Array = since / np.timedelta64(1, "D")
    return None if (days < 0).any() else days + serial_number(_MARCH_1900)


def _read_in_only_order(texts: Sequence[str]) -> Array:
    readings, faults = [], []
    for order in ("dmy", "mdy"):
        try:
            readings.append(_read_in_order(texts, order))
        except BadTextError as fault:
            faults.append(fault)
    if not readings:
        raise max(faults, key=lambda fault: texts.index(fault.text))
    differ = np.flatnonzero(np.abs(readings[0] - readings[-1]) > 0)
    if differ.size:
        raise BadTextError(
            texts[differ[0]],
            "could have the day or the month first; say which with --dates dmy or --dates mdy",
        )
    return readings[0]


def _read_in_order(texts: Sequence[str], order: str) -> Array:
    serials = np.full(len(texts), math.nan)
    for index, text in enumerate(texts):
        if not is_missing(text):
            try:
                serials[index] = _serial(text.strip(), order)
            except ValueError:
                problem = "is not a date like those above it; write it as in 2024-12-31"
                raise BadTextError(text, problem) from None
    return serials


def _serial(text: str, order: str) -> float:
    match = _MOMENT.fullmatch(text)
    if match is None:
        raise ValueError(text)
    hours, minutes = int(match["hours"] or 0), int(match["minutes"] or 0)
    if match["half"]:
        hours = hours % 12 + 12 * (match["half"].lower() == "pm")
    if match["sign"]:
        ahead = 60 * int(match["zone"]) + int(match["zone_minutes"] or 0)
        minutes -= ahead if match["sign"] == "+" else -ahead
    seconds = 3600 * hours + 60 * minutes + float((match["seconds"] or "0").replace(",", "."))
    return (_day(match["day"], order) if match["day"] else 0) + seconds / 86_400


@lru_cache(maxsize=4096)
def _day(text: str, order: str) -> float:
    parts = re.findall(r"\w+", text.lower())
    if len(parts) == 2:
        order, parts = "myd" if parts[0].isalpha() else "ymd", [*parts, "1"]
    elif parts[0].isalpha():
        order = "mdy"
    elif len(parts[0]) == 4:
        order = "ymd"
    elif order == "mdy" and (parts[1].isalpha() or "." in text):
        # Nobody who writes dates with points puts the month first.
        order = "dmy"
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    if len(year) not in (2, 4):
        raise ValueError(text)
    century = 0 if len(year) == 4 else 2000 if int(year) <= _LAST_YEAR_OF_THIS_CENTURY else 1900
    number = _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month)
    return serial_number(dt.date(century + int(year), number, int(day)))
