"""Refreshing the copies of cell values that charts hold, which previews and viewers draw from."""

import re
from contextlib import suppress
from html import unescape

from xlfit.sheet.block import as_text
from xlfit.workbook.recalc.address import Area, Integers, unpack
from xlfit.workbook.recalc.cells import Cells
from xlfit.workbook.recalc.compute.values import Values
from xlfit.workbook.recalc.file.book import Book
from xlfit.workbook.recalc.file.markup import encode_text
from xlfit.workbook.recalc.file.package import CONTENT_TYPES, Content
from xlfit.workbook.recalc.formula.calls import ranges_of
from xlfit.workbook.recalc.formula.expand import Expander
from xlfit.workbook.recalc.formula.syntax import Reference, UnsupportedFormulaError, only

_CACHE = re.compile(
    rb"(?P<head><(?P<prefix>\w+:|)f>(?P<source>[^<]*)</(?P=prefix)f>\s*"
    rb"<(?P=prefix)(?P<kind>num|str)Cache>\s*(?:<(?P=prefix)formatCode>[^<]*<[^>]*>)?)"
    rb".*?(?=</(?P=prefix)(?P=kind)Cache>)",
    re.S,
)


def refreshed_charts(book: Book, values: Values, edited: Integers) -> dict[str, Content]:
    """The charts that draw any of the edited cells, whose keys are sorted."""
    marks = Cells.of({}).at(edited)

    def refresh(cache: re.Match[bytes]) -> bytes:
        area = _source(book, unescape(cache["source"].decode(errors="replace")))
        if area is None or min(area.shape) > 1 or not len(marks.within(area)):
            return cache[0]
        cells, c = values.within(area), cache["prefix"].decode()
        _, rows, columns = unpack(cells.keys - area.key)
        points = (
            f'<{c}pt idx="{place}"><{c}v>{encode_text(as_text(value))}</{c}v></{c}pt>'
            for place, value in zip((rows + columns).tolist(), cells.values(), strict=True)
            if value is not None and (cache["kind"] == b"str" or isinstance(value, float))
        )
        return cache["head"] + f'<{c}ptCount val="{area.size}"/>{"".join(points)}'.encode()

    changed: dict[str, Content] = {}
    for item in book.package.xml(CONTENT_TYPES):
        part = item.get("PartName", "").lstrip("/")
        if item.get("ContentType", "").endswith("drawingml.chart+xml") and part in book.package:
            old = book.package.read(part)
            if (new := _CACHE.sub(refresh, old)) != old:
                changed[part] = [new]
    return changed


def _source(book: Book, formula: str) -> Area | None:
    with suppress(UnsupportedFormulaError):
        node = only(Expander(book, 0).expand(formula))
        if isinstance(node, Reference):
            return next((item.at(0) for item in ranges_of(node, book, 0)), None)
    return None
