"""Rewriting any well-formed part in the one spelling that the scanner and the patchers read.

That is the spelling of Excel, LibreOffice, openpyxl and XlsxWriter: UTF-8, no prefix on the
sheet's own elements, no comments or padding among the cells, and `r` first on each row and cell.
"""

import io
from xml.parsers import expat

from xlfit.workbook.recalc.address import Area, cell_name
from xlfit.workbook.recalc.file.markup import attribute, escape, refuse_doctype

_HOLD_TEXT = frozenset({"v", "f", "t"})


def canonical(xml: bytes) -> bytes:
    writer = _Writer()
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = refuse_doctype
    parser.StartElementHandler = writer.start
    parser.EndElementHandler = writer.end
    parser.CharacterDataHandler = writer.text
    parser.Parse(xml, True)
    return writer.output.getvalue().encode()


class _Writer:
    def __init__(self) -> None:
        self.output = io.StringIO(newline="")
        self.output.write('<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n')
        self.open: list[str] = []
        self.prefix = ""
        self.row = self.column = -1

    @property
    def among_cells(self) -> bool:
        return self.open[1:2] == ["sheetData"]

    def start(self, name: str, attributes: dict[str, str]) -> None:
        if not self.open and ":" in name:
            prefix = name.partition(":")[0]
            self.prefix, attributes["xmlns"] = f"{prefix}:", attributes[f"xmlns:{prefix}"]
        name = name.removeprefix(self.prefix)
        self.open.append(name)
        if self.among_cells:
            attributes = self.placed(name, attributes)
        spelled = "".join(f" {key}={attribute(value)}" for key, value in attributes.items())
        self.output.write(f"<{name}{spelled}>")

    def placed(self, name: str, attributes: dict[str, str]) -> dict[str, str]:
        """With no `r`, a row or a cell follows the one before it."""
        attributes.pop("xmlns", None)
        if name == "row":
            self.row, self.column = int(attributes.pop("r", self.row + 2)) - 1, -1
            return {"r": str(self.row + 1), **attributes}
        if name == "c":
            given = attributes.pop("r", None)
            self.column = Area.parse(0, given).left if given else self.column + 1
            return {"r": cell_name(self.row, self.column), **attributes}
        return {} if name in ("v", "is", "sheetData") else attributes

    def end(self, _: str) -> None:
        self.output.write(f"</{self.open.pop()}>")

    def text(self, text: str) -> None:
        if not self.among_cells or self.open[-1] in _HOLD_TEXT:
            self.output.write(escape(text).replace("\r", "&#13;"))
