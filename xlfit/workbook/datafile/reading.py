"""The variables of a fit, from a file of either kind."""

from pathlib import Path

from xlfit.core.errors import InputError
from xlfit.layout.table import Table
from xlfit.layout.variables import Request, Variables, choose, matches
from xlfit.sheet.options import nearest
from xlfit.workbook.datafile.source import find_table
from xlfit.workbook.datafile.spelling import Spelling

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_NO_TABLE = "There is no table with numbers in two columns in {}; x and y need a column each."


def read_variables(
    path: Path, request: Request, spelling: Spelling, sheet: str | None = None
) -> tuple[Variables, tuple[str, ...]]:
    """The variables, and notes on what was left out. A file's content decides its kind."""
    content = path.read_bytes()
    if content.startswith(_WORKBOOK_STARTS):
        table = _read_book(path, request, spelling, sheet)
    elif sheet is not None:
        raise InputError(f"{path.name} is a text file, which has no sheets; leave out --sheet.")
    else:
        from xlfit.workbook.datafile.text import read_text

        table = find_table(read_text(content, spelling.encoding), spelling)
    if table is None:
        raise InputError(_NO_TABLE.format(path.name if sheet is None else f'the sheet "{sheet}"'))
    return choose(table, request), table.notes


def _read_book(path: Path, request: Request, spelling: Spelling, sheet: str | None) -> Table | None:
    from xlfit.workbook.datafile.book import Book

    book = Book(path)
    names = book.sheet_names(hidden_too=sheet is not None)
    if sheet is not None:
        names = [_find_sheet(names, sheet)]
    found = ((name, find_table(book.source(name), spelling)) for name in names)
    tables = {name: table for name, table in found if table}
    wanted = (*request.x, *request.y)
    suited = {n: t for n, t in tables.items() if all(matches(t, w) for w in wanted)} or tables
    if len(suited) > 1:
        listed = ", ".join(f'"{name}"' for name in list(suited)[:4])
        raise InputError(f"Several sheets hold a table ({listed}); name one with --sheet.")
    return next(iter(suited.values()), None)


def _find_sheet(names: list[str], wanted: str) -> str:
    by_name = [name for name in names if name.casefold() == wanted.casefold()]
    by_number = [name for at, name in enumerate(names, 1) if wanted == str(at)]
    if not (by_name or by_number):
        hint = f'did you mean "{nearest(wanted, names)}"?' if names else "it has no worksheets."
        raise InputError(f'The workbook has no sheet "{wanted[:40]}"; {hint}')
    return (by_name or by_number)[0]
