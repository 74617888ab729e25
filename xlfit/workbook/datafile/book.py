"""The rows of a workbook's sheets."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import python_calamine as calamine

from xlfit.core import limits
from xlfit.core.errors import InputError, XlfitError
from xlfit.layout.plan import Area
from xlfit.workbook.datafile.source import Source, in_memory
from xlfit.workbook.recalc.file.package import Package

_FORMULA = re.compile(rb"[<:]f[ >/]")
# A cell that ends with its formula, or that has an empty value and is not typed as text.
_NO_VALUE = re.compile(
    rb"<(?:\w+:)?c (?![^>]*t=.str)[^>]*><(?:\w+:)?f(?: [^>]*)?(?:/>|>[^<]*</[\w:]+>)"
    rb"(?:</|<(?:\w+:)?v ?/>|<(?:\w+:)?v></)"
)


class Book:
    """An .xlsx, .xlsm, .xls or .ods file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            self._package = Package(path) if file.read(2) == b"PK" else None
        self._book = _open(path)

    def sheet_names(self, hidden_too: bool) -> list[str]:
        return [
            sheet.name
            for sheet in self._book.sheets_metadata
            if sheet.typ == calamine.SheetTypeEnum.WorkSheet
            and (hidden_too or sheet.visible == calamine.SheetVisibleEnum.Visible)
        ]

    def source(self, name: str) -> Source:
        book = self._calculated if self._lacks_values(name) else self._book
        with _refusing():
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            limits.CELLS.check(sheet.total_height * sheet.total_width)
            rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        kept = [at for at, row in enumerate(rows) if row.count("") < len(row)]
        rows = [rows[at] for at in kept]
        if not {bool, calamine.CellError}.isdisjoint(map(type, chain.from_iterable(rows))):
            rows = [list(map(_shown, row)) for row in rows]
        return in_memory(rows, lambda row, column: f"cell {Area(kept[row], column).address}")

    def _lacks_values(self, name: str) -> bool:
        """Whether a program that does not calculate wrote formulas to the sheet.

        openpyxl stores no value for them, which would pass for a gap. XlsxWriter stores 0, which
        would pass for data. Both ask Excel to calculate the file when it opens it.
        """
        package = self._package
        main = package.related("", "officeDocument") if package else []
        if package is None or not main or not main[0].endswith(".xml"):
            return False
        book, parts = package.xml(main[0]), package.relationships(main[0])
        (sheet,) = (s for s in book.iterfind("{*}sheets/{*}sheet") if s.get("name") == name)
        part = next(parts[value] for key, value in sheet.items() if key.endswith("}id"))
        content = package.read(part.target)
        settings = book.find("{*}calcPr")
        on_opening = settings is not None and settings.get("fullCalcOnLoad") in ("1", "true")
        return bool(_FORMULA.search(content) and (on_opening or _NO_VALUE.search(content)))

    @cached_property
    def _calculated(self) -> calamine.CalamineWorkbook:
        from xlfit.workbook.recalc import recalculate

        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "calculated.xlsx")
            try:
                recalculate(self._path, copy)
            except XlfitError as error:
                raise InputError(
                    "The workbook's formulas have no stored values, so open and save it in Excel; "
                    f"calculating it here failed: {error}"
                ) from None
            return _open(copy)


def _open(path: Path) -> calamine.CalamineWorkbook:
    # From memory, so that the file's name does not decide its format and nothing keeps it open.
    with _refusing(), path.open("rb") as file:
        return calamine.CalamineWorkbook.from_filelike(file)


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except calamine.PasswordError:
        raise InputError("The workbook is encrypted; save it with no password.") from None
    except calamine.CalamineError as error:
        raise InputError(
            f"The workbook is damaged or encrypted ({str(error)[:80]}); open it in Excel, "
            "and save it as .xlsx with no password."
        ) from None


def _shown(cell: Any) -> Any:
    """Errors and logical values as their texts, which are then gaps or are refused by name."""
    if isinstance(cell, calamine.CellError):
        return cell.value
    return str(cell).upper() if isinstance(cell, bool) else cell
