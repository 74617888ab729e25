"""Names and tables for INDIRECT, since the engine's INDIRECT reads only addresses.

Its copy of the workbook gets a sheet with two columns for each real sheet: what INDIRECT may be
given there, and the address that this stands for. Each INDIRECT looks its text up first.
"""

from collections.abc import Iterator
from contextlib import suppress

from xlfit.workbook.recalc.address import ROWS, pack, quoted
from xlfit.workbook.recalc.cells import Cells
from xlfit.workbook.recalc.file.book import Book
from xlfit.workbook.recalc.formula.calls import ranges_of
from xlfit.workbook.recalc.formula.expand import Expander
from xlfit.workbook.recalc.formula.syntax import (
    Expression,
    Node,
    Reference,
    UnsupportedFormulaError,
    compose,
    only,
    show,
)

GLOSSARY = "xlfit~glossary"


def looked_up(text: Expression, sheet: int) -> Node:
    columns = Reference(GLOSSARY, (0, 2 * sheet, ROWS - 1, 2 * sheet + 1), (False,) * 4)
    return compose("IFERROR(VLOOKUP(text,columns,2,FALSE),text)", text=text, columns=(columns,))


def glossary(book: Book, sheet: int, home: int) -> Cells:
    """The entries for one sheet, as cells of the engine's sheet `home`."""
    cells: dict[int, str] = {}
    corner = pack(sheet, 0, 0)
    for text in _texts(book):
        with suppress(UnsupportedFormulaError):
            meaning = only(Expander(book, corner).expand(text))
            if isinstance(meaning, Reference) and ranges_of(meaning, book, corner):
                key = pack(home, len(cells) // 2, 2 * sheet)
                # No address has "#", so a name that moves with the cell ends up refused.
                cells |= {key: text, key + ROWS: "#" if any(meaning.relative) else show((meaning,))}
    return Cells.of(cells)


def _texts(book: Book) -> Iterator[str]:
    for owner, name in book.names:
        yield name
        for sheet in book.sheets if owner is None else book.sheets[owner : owner + 1]:
            yield from (f"{sheet.name}!{name}", f"{quoted(sheet.name)}!{name}")
    for name, table in book.tables.items():
        yield name
        for part in (*table.columns, "#All", "#Data", "#Headers", "#Totals"):
            yield f"{name}[{part}]"
