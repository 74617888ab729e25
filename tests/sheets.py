"""Helpers for reading and spoiling the workbooks that tests write."""

import re
import zipfile

import openpyxl
import pytest

import xlfit


def stored(path):
    """Each sheet's stored values, as rows."""
    book = openpyxl.load_workbook(path, data_only=True)
    return {sheet.title: [list(row) for row in sheet.values] for sheet in book}


def find(rows, label):
    """The cells to the right of the first that holds the label."""
    return next(row[row.index(label) + 1 :] for row in rows if label in row)


def under(rows, label):
    """The cells below the first that holds the label, down to a blank."""
    top = next(at for at, row in enumerate(rows) if label in row)
    cells = [row[rows[top].index(label)] for row in rows[top + 1 :]]
    return cells[: [*cells, None].index(None)]


def recalculated(path, folder):
    """The values of a copy in which every stored result was spoilt, and then recalculated."""
    book, copy = openpyxl.load_workbook(path), folder / f"spoilt-{path.name}"
    results = {
        f"xl/worksheets/sheet{number}.xml": {
            cell.coordinate
            for area in sheet.array_formulae.values()
            for row in sheet[area if ":" in area else f"{area}:{area}"]
            for cell in row
        }
        for number, sheet in enumerate(book, 1)
    }
    assert any(results.values())
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(copy, "w") as target:
        for name in source.namelist():
            content = source.read(name)
            target.writestr(name, _spoil(content, results[name]) if name in results else content)
    assert stored(copy) != stored(path)
    xlfit.recalculate(copy, copy)
    return stored(copy)


def _spoil(content, addresses):
    def spoil(cell):
        if cell[1] not in addresses:
            return cell[0]
        return re.sub(r"<v>[^<]*</v>", "<v>-777</v>", re.sub(r' t="(str|e|b|s)"', "", cell[0]))

    return re.sub(r'<c r="(\w+)"[^>]*(?<!/)>.*?</c>', spoil, content.decode())


def _filled(rows):
    cells = (((r, c), value) for r, row in enumerate(rows) for c, value in enumerate(row))
    return {at: value for at, value in cells if value not in (None, "")}


def assert_same(found, right, tolerance=1e-9):
    def near(value):
        return pytest.approx(value, tolerance, tolerance) if type(value) in (int, float) else value

    assert list(found) == list(right)
    for name, rows in right.items():
        assert _filled(found[name]) == {at: near(v) for at, v in _filled(rows).items()}, name
