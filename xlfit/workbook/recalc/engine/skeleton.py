"""The least .xlsx file that the engine will load."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from zipfile import ZipFile

from xlfit.workbook.recalc.file.markup import MAIN, RELATIONSHIPS, attribute, encode_text

_TYPES = (
    '<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">'
    '<Override PartName="/xl/workbook.xml" ContentType="application/vnd.openxmlformats-'
    'officedocument.spreadsheetml.sheet.main+xml"/></Types>'
)
_NAMESPACES = f'xmlns="{MAIN}" xmlns:r="{RELATIONSHIPS}"'


@dataclass(frozen=True)
class SheetXml:
    name: str
    rows: str = ""
    after_rows: str = ""
    tables: Sequence[bytes] = field(default_factory=tuple)


def skeleton(
    sheets: Sequence[SheetXml],
    names: str = "",
    date1904: bool = False,
    links: Sequence[bytes] = (),
) -> bytes:
    parts: dict[str, str | bytes] = {
        "[Content_Types].xml": _TYPES,
        "_rels/.rels": _relationships({"xl/workbook.xml": "officeDocument"}),
    }
    related, listed = {}, []
    for number, sheet in enumerate(sheets, 1):
        tables = {f"table{number}.{i}.xml": table for i, table in enumerate(sheet.tables)}
        uses = "".join(f'<tablePart r:id="{part}"/>' for part in tables)
        parts[f"xl/sheet{number}.xml"] = (
            f"<worksheet {_NAMESPACES}><sheetData>{sheet.rows}</sheetData>{sheet.after_rows}"
            f"<tableParts>{uses}</tableParts></worksheet>"
        )
        parts[f"xl/_rels/sheet{number}.xml.rels"] = _relationships(dict.fromkeys(tables, "table"))
        parts |= {f"xl/{part}": table for part, table in tables.items()}
        related[f"sheet{number}.xml"] = "worksheet"
        listed.append(
            f'<sheet name={attribute(sheet.name)} sheetId="{number}" r:id="sheet{number}.xml"/>'
        )
    link_parts = {f"link{i}.xml": link for i, link in enumerate(links)}
    parts |= {f"xl/{part}": link for part, link in link_parts.items()}
    related |= dict.fromkeys(link_parts, "externalLink")
    references = "".join(f'<externalReference r:id="{part}"/>' for part in link_parts)
    parts["xl/_rels/workbook.xml.rels"] = _relationships(related)
    parts["xl/workbook.xml"] = (
        f'<workbook {_NAMESPACES}><workbookPr date1904="{date1904:d}"/>'
        f"<sheets>{''.join(listed)}</sheets><externalReferences>{references}</externalReferences>"
        f"<definedNames>{names}</definedNames></workbook>"
    )
    file = io.BytesIO()
    with ZipFile(file, "w") as archive:
        for part, content in parts.items():
            archive.writestr(part, content)
    return file.getvalue()


def one_sheet_of(formulas: Sequence[str]) -> bytes:
    """A workbook with plain formulas down column A."""
    rows = (
        f'<row r="{row}"><c r="A{row}"><f>{encode_text(formula)}</f></c></row>'
        for row, formula in enumerate(formulas, 1)
    )
    return skeleton([SheetXml("Sheet", "".join(rows))])


def _relationships(kinds: Mapping[str, str]) -> str:
    """Each part's name serves as its id."""
    items = (
        f'<Relationship Id="{part}" Type="{RELATIONSHIPS}/{kind}" Target="{part}"/>'
        for part, kind in kinds.items()
    )
    return f"<Relationships>{''.join(items)}</Relationships>"
