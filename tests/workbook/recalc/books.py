"""Building small workbooks with other libraries, and reading them back."""

import zipfile

import openpyxl
import xlsxwriter
from openpyxl.workbook.defined_name import DefinedName

import xlfit

# y = 1 + 2x + 3x², exactly.
DATA = {
    **{f"A{x + 1}": x for x in range(6)},
    **{f"B{x + 1}": 1 + 2 * x + 3 * x * x for x in range(6)},
}
FIT = "POLYFIT_LS(B1:B6,A1:A6,2)"


class Dynamic(str):
    """A formula as Excel 365 stores one that may spill."""


def with_openpyxl(path, cells, names=None, prepare=None):
    """Keys are `A1`, on the sheet S, or `Other!A1`. Formulas get no stored value."""
    book = openpyxl.Workbook()
    book.active.title = "S"
    for address, value in cells.items():
        name, _, cell = address.rpartition("!")
        if name and name not in book:
            book.create_sheet(name)
        book[name or "S"][cell] = value
    for name, text in (names or {}).items():
        book.defined_names[name] = DefinedName(name, attr_text=text)
    if prepare:
        prepare(book)
    book.save(path)
    return path


def with_xlsxwriter(path, cells, names=None, prepare=None, options=None):
    """As `with_openpyxl`. A key may be a range, for an array. Formulas store -999."""
    with xlsxwriter.Workbook(path, options) as book:
        book.add_worksheet("S")
        for address, value in cells.items():
            name, _, cell = address.rpartition("!")
            sheet = book.get_worksheet_by_name(name or "S") or book.add_worksheet(name)
            if isinstance(value, Dynamic):
                sheet.write_dynamic_array_formula(cell, value, None, -999)
            elif ":" in cell:
                sheet.write_array_formula(cell, value, None, -999)
            elif isinstance(value, str) and value.startswith("="):
                sheet.write_formula(cell, value, None, -999)
            else:
                sheet.write(cell, value)
        for name, text in (names or {}).items():
            book.define_name(name, "=" + text)
        if prepare:
            prepare(book)
    return path


def stored(path, cells, sheet="S"):
    """The value of a cell as openpyxl reads it, or those of a range in reading order."""
    found = openpyxl.load_workbook(path, data_only=True)[sheet][cells]
    return [cell.value for row in found for cell in row] if ":" in cells else found.value


def recalculated(path, **options):
    """Recalculate into a new file, which must then be up to date, and return its path."""
    output = path.with_stem(path.stem + "+")
    xlfit.recalculate(path, output, **options)
    options.pop("changes", None)
    assert list(xlfit.recalculate(output, **options).stale) == []
    return output


def parts(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def repack(path, contents):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return path


def edit(path, change, part="xl/worksheets/sheet1.xml"):
    """Pass the text of one part through `change`."""
    contents = parts(path)
    new = change(contents[part].decode())
    assert new != contents[part].decode()
    return repack(path, contents | {part: new})
