"""Table references as plain ranges. The engine can read stale values through the real ones."""

import re

from xlfit.workbook.recalc.address import unpack
from xlfit.workbook.recalc.file.book import Book
from xlfit.workbook.recalc.formula.syntax import Node, Reference, Token, UnsupportedFormulaError

# XlsxWriter stores `[@x]` as `[[#This Row],x]`, so a column may have no brackets of its own.
_ITEM = re.compile(r"\[((?:'.|[^\[\]'])*)\]|([^\[\],:\s][^\[\],:]*)", re.S)
_ESCAPE = re.compile(r"'(.)", re.S)


def table_range(book: Book, text: str, key: int) -> Node:
    """What `Sales`, `Sales[x]` or `Sales[[#This Row],[x]:[y]]` means in the cell at `key`."""
    name, _, inside = text.removesuffix("]").partition("[")
    table = book.tables.get(name.casefold()) if name else book.table_at(key)
    if table is None:
        raise UnsupportedFormulaError(f"refers to {text}, and there is no such table")
    bare = inside.removeprefix("@")
    items = [bare] * bool(bare)
    if bare.lstrip().startswith("["):
        items = [enclosed or plain.strip() for enclosed, plain in _ITEM.findall(bare)]
    parts = {item.casefold() for item in items if item.startswith("#")}
    if inside.startswith("@"):
        parts.add("#this row")
    names = [_ESCAPE.sub(r"\1", item).casefold() for item in items if not item.startswith("#")]
    area, data, row = table.area, table.data, unpack(key)[1]
    rows = {
        "#all": (area.top, area.bottom),
        "#data": (data.top, data.bottom),
        "#headers": (area.top, data.top - 1),
        "#totals": (data.bottom + 1, area.bottom),
        "#this row": (row, row),
    }
    if not (parts <= rows.keys() and set(names) <= set(table.columns)):
        raise UnsupportedFormulaError(f"refers to {text}, which the table does not have")
    this_row = "#this row" in parts
    if this_row and not data.top <= row <= data.bottom:
        return Token("error", "#VALUE!")
    tops, bottoms = zip(*(rows[part] for part in parts or {"#data"}), strict=True)
    if min(tops) > max(bottoms):
        return Token("error", "#REF!")
    columns = [area.left + table.columns.index(name) for name in names] or [area.left, area.right]
    edges = (min(tops), min(columns), max(bottoms), max(columns))
    return Reference(book.sheets[area.sheet].name, edges, (this_row, False, this_row, False))
