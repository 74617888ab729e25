"""The rows of a delimited text file.

`csv.Sniffer` is misled by titles above the table and by decimal commas, which are what data files
have. So the delimiter is the one that turns the greatest share of the fields into values.
"""

import csv
import locale
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import compress, repeat
from statistics import mode

import numpy as np
from charset_normalizer import from_bytes

from xlfit.core.arrays import Array
from xlfit.core.errors import InputError
from xlfit.layout.table import Outline
from xlfit.sheet.numerals import DecimalMark
from xlfit.workbook.datafile.dates import is_date
from xlfit.workbook.datafile.numbers import is_number
from xlfit.workbook.datafile.source import Source, turned

# In order of preference, where two split the file equally well.
_DELIMITERS = ",\t;| "
_NEVER_IN_NUMBERS = "\t;|"
_UNICODE = ("utf_8", "utf_16", "utf_16_le", "utf_32")
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 40, 400
# `# ` and `//` start a comment, but `#N/A` and the header `#` are cells.
_COMMENT = re.compile(r"\s*(?:#(?!N/A|[A-Z/0]+[!?]|\d*[,;\t])|//|%\s)")
_BEFORE_UNIT = re.compile(r"(?<=[^\W\d]) (?=[(\[][^\d.])")
_QUOTED = re.compile(r'"[^"]*"')


def read_text(content: bytes, encoding: str | None) -> Source:
    text = _decode(content, encoding).removeprefix("\ufeff").rstrip("\x1a\x00")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = text.split("\n")
    delimiter = _find_delimiter(lines)
    if '"' in text:
        lines = _join_quoted(lines, delimiter)
    if any(mark[0] in text and mark in text for mark in ("#", "//", "% ")):
        lines = _without_comments(lines, delimiter)
    blanks = f'{delimiter} \t"\u00a0'
    records = list(compress(lines, map(str.strip, lines, repeat(blanks))))
    if delimiter == ",":
        _check_not_one_column(records)
    file = _Records(records, lines, delimiter, blanks)
    return Source(len(records), file.rows, file.columns, file.place, delimiter == ";", file.numbers)


def _decode(content: bytes, encoding: str | None) -> str:
    # A table has too few letters to tell all code pages apart, so only the likely ones compete.
    likely = [encoding] if encoding else [*_UNICODE, "cp1252", locale.getencoding()]
    matches = from_bytes(content, cp_isolation=likely, threshold=10)
    # The ranking goes by how much a text looks like prose, but no code page makes UTF-8 by chance.
    match = max(matches, key=lambda m: m.encoding == "utf_8" and m.multi_byte_usage, default=None)
    if match is None:
        raise InputError(
            "The file is not text in a likely encoding; save it as CSV UTF-8, "
            "or name its encoding, as in --encoding cp1251."
        )
    return str(match)


def _split(records: Iterable[str], delimiter: str) -> list[list[str]]:
    if delimiter == " ":
        records = (_BEFORE_UNIT.sub("\u00a0", r).replace("\t", " ").strip() for r in records)
    try:
        return list(csv.reader(records, delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"The file is not a table ({error}); save it as CSV.") from None


def _find_delimiter(lines: Sequence[str]) -> str:
    # The middle of the file is clear of titles and notes.
    start = max(len(lines) // 2 - _SAMPLE_LINES, 0)
    sample = [line[:_SAMPLE_CHARACTERS] for line in lines[start : start + 2 * _SAMPLE_LINES]]
    sample = [line for line in sample if any(map(str.isdigit, line))]
    shares = {
        delimiter: sum(_share_of_values(line, delimiter) for line in sample if delimiter in line)
        for delimiter in _DELIMITERS
    }
    for delimiter in _NEVER_IN_NUMBERS:
        splits = sum(delimiter in _QUOTED.sub("", line) for line in sample)
        if shares[delimiter] and 2 * splits > len(sample):
            return delimiter
    return max(shares, key=shares.__getitem__)


def _share_of_values(line: str, delimiter: str) -> float:
    fields = [field for field in _split([line], delimiter)[0] if field.strip()]
    values = sum(is_number(field) or is_date(field) for field in fields)
    return values / len(fields) if values >= 2 else 0


def _check_not_one_column(records: Sequence[str]) -> None:
    """`y` above `1,5` is as likely a header above one number as a title above two."""
    first, *others = records[:_SAMPLE_LINES] or [""]
    if others and "," not in first and all("," in line and is_number(line) for line in others):
        raise InputError(
            f'"{others[0]}" could be one number or two; a fit needs two columns, '
            "so put a header such as x,y above them."
        )


def _join_quoted(lines: list[str], delimiter: str) -> list[str]:
    """Each record on its first line, where a quoted field runs over several, which become blank."""
    if not any(line.count('"') % 2 for line in lines):
        return lines
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    records: list[str] = []
    try:
        for _ in reader:
            spanned = lines[len(records) : reader.line_num]
            records += [" ".join(spanned), *[""] * (len(spanned) - 1)]
    except csv.Error:
        raise InputError(
            f'In line {len(records) + 1:,}, a quotation mark (") is not closed; close or remove it.'
        ) from None
    return records


def _without_comments(lines: list[str], delimiter: str) -> list[str]:
    kept = ["" if _COMMENT.match(line) else line for line in lines]
    first = next((at for at, line in enumerate(kept) if line.strip()), 0)
    if first and _share_of_values(kept[first], delimiter) == 1:
        # numpy and gnuplot write the header as the last comment above the numbers.
        header = lines[first - 1].lstrip("#/% \t").replace('"', "")
        names, values = _split([header, kept[first]], delimiter)
        if len(names) == len(values) and not any(map(is_number, names)):
            kept[first - 1] = header
    return kept


@dataclass(frozen=True)
class _Records:
    records: list[str]
    lines: list[str]
    delimiter: str
    blanks: str

    def rows(self, span: range) -> list[list[str]]:
        return _split(self.records[span.start : span.stop], self.delimiter)

    def place(self, index: int, column: int) -> str:
        numbers = [at + 1 for at, line in enumerate(self.lines) if line.strip(self.blanks)]
        return f"line {numbers[index]}"

    def columns(self, outline: Outline) -> Sequence[Sequence[str]]:
        records = self.records[outline.data.start : outline.data.stop]
        if (table := self._load(records, [object] * self._width(outline))) is not None:
            return [column.tolist() for column in table]
        rows = self.rows(outline.data)
        self._check_widths(outline, rows)
        return turned(rows)

    def numbers(
        self, outline: Outline, plain: Collection[int], mark: DecimalMark
    ) -> dict[int, Array]:
        """Those columns with no Python object for each cell, unless one is not plain after all."""
        records = self.records[outline.data.start : outline.data.stop]
        kinds = [float if at in plain else "U1" for at in range(self._width(outline))]
        table = self._load(records, kinds) if mark == "." else None
        if table is None and (respelt := self._as_numpy_spells(records, mark)):
            table = self._load(respelt, kinds)
        found = {at: column for at, column in enumerate(table or []) if at in plain}
        return {at: column.copy() for at, column in found.items() if not np.isinf(column).any()}

    def _as_numpy_spells(self, records: list[str], mark: DecimalMark) -> list[str] | None:
        """With decimal points, and `nan` in the gaps."""
        text, d = "\n".join(["", *records, ""]), self.delimiter
        if mark == "," and (d == "," or "." in text):
            return None
        swaps = [(word, "nan") for word in ("#N/A", "N/A", "NA") if "N" in text] + [(mark, ".")]
        if d != " ":
            swaps += [(a + b, f"{a}nan{b}") for a, b in ((d, d), (d, d), ("\n", d), (d, "\n"))]
        for old, new in swaps:
            text = text.replace(old, new)
        return text.split("\n")

    def _load(self, records: list[str], kinds: Sequence[type | str]) -> list[Array] | None:
        """numpy reads a table with no ragged rows several times as fast as `csv` does."""
        named = [(str(at), kind) for at, kind in enumerate(kinds)]
        delimiter = None if self.delimiter == " " else self.delimiter
        try:
            table = np.loadtxt(records, named, None, delimiter, quotechar='"', ndmin=1)
        except ValueError:
            return None
        return [table[name] for name, _ in named]

    def _width(self, outline: Outline) -> int:
        """How many fields a row should have: as many as the header, or as most rows."""
        if outline.header and self.delimiter != " ":
            return max(map(len, self.rows(outline.header)))
        return mode(map(len, self.rows(outline.data[:_SAMPLE_LINES])))

    def _check_widths(self, outline: Outline, rows: list[list[str]]) -> None:
        """A field too many, or too few between spaces, would shift values to other columns."""
        width = self._width(outline)
        for index, row in zip(outline.data, rows, strict=False):
            if len(row) == width:
                continue
            if any(map(str.strip, row[width:])):
                fix = "put quotes around any field that holds the separator, and name every column"
            elif self.delimiter == " ":
                fix = "write NA for each missing value"
            else:
                continue
            raise InputError(
                f"There are {len(row)} fields in {self.place(index, 0)}, "
                f"and {width} columns in the table; {fix}."
            )
