"""Edits to a workbook's small parts: names, the list of formulas, and the mark of a spill."""

import posixpath
from collections.abc import Mapping
from xml.dom.minidom import Document, Element, parseString

from xlfit.workbook.recalc.file.book import Book, NameKey, name_key
from xlfit.workbook.recalc.file.markup import MAIN, RELATIONSHIPS
from xlfit.workbook.recalc.file.package import CONTENT_TYPES, Content, relationships_part

_DYNAMIC = "XLDAPR"
_DYNAMIC_NAMESPACE = "http://schemas.microsoft.com/office/spreadsheetml/2017/dynamicarray"
_DYNAMIC_FLAGS = (
    "copy", "pasteAll", "pasteValues", "merge", "splitFirst", "rowColShift", "clearFormats",
    "clearComments", "assign", "coerce", "cellMeta",
)  # fmt: skip
_METADATA_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheetMetadata+xml"


class Parts:
    """They are edited as DOM trees, which keep the prefixes that Excel insists on."""

    def __init__(self, book: Book) -> None:
        self.book = book
        self._documents: dict[str, Document | None] = {}

    def changed(self) -> dict[str, Content | None]:
        return {
            part: document and [document.toxml("UTF-8", standalone=True)]
            for part, document in self._documents.items()
        }

    def set_names(self, names: Mapping[NameKey, str]) -> None:
        keys = self.book.package.xml(self.book.part).iterfind(".//{*}definedName")
        root = self._open(self.book.part)
        for key, element in zip(map(name_key, keys), _all(root, "definedName"), strict=True):
            if key in names and element.ownerDocument:
                element.childNodes[:] = []
                element.appendChild(element.ownerDocument.createTextNode(names[key]))

    def drop_calculation_chain(self) -> None:
        """Excel calls a file corrupt if this list of its formulas is wrong, but rebuilds it."""
        for part in self.book.package.related(self.book.part, "calcChain"):
            self._documents[part] = None
            for home, name in ((CONTENT_TYPES, "PartName"), (self._relationships, "Target")):
                root = self._open(home)
                for element in _all(root, "*"):
                    if posixpath.basename(element.getAttribute(name)) == posixpath.basename(part):
                        root.removeChild(element)

    def dynamic_mark(self) -> int:
        """The `cm` attribute of a formula that spills. The record that it points to is added."""
        part = next(iter(self.book.package.related(self.book.part, "sheetMetadata")), None)
        root = self._open(part or self._add_metadata())
        names = [item.getAttribute("name") for item in _all(root, "metadataType")]
        kind = str((names.index(_DYNAMIC) if _DYNAMIC in names else len(names)) + 1)
        records = [r for cells in _all(root, "cellMetadata") for r in _all(cells, "rc")]
        for number, record in enumerate(records, 1):
            if part and record.getAttribute("t") == kind:
                del self._documents[part]
                return number
        if _DYNAMIC not in names:
            types = _first(root, "metadataTypes") or _add(root, "metadataTypes")
            flags = dict.fromkeys(_DYNAMIC_FLAGS, "1")
            _add(types, "metadataType", name=_DYNAMIC, minSupportedVersion="120000", **flags)
            types.setAttribute("count", str(len(names) + 1))
            future = _add(root, "futureMetadata", name=_DYNAMIC, count="1")
            root.insertBefore(future, _first(root, "cellMetadata", "valueMetadata", "extLst"))
            uri = "{bdbb8cdc-fa1e-496e-a857-3c3f30c029c3}"
            extension = _add(_add(_add(future, "bk"), "extLst"), "ext", uri=uri)
            root.setAttribute("xmlns:xda", _DYNAMIC_NAMESPACE)
            _add(extension, "xda:dynamicArrayProperties", fDynamic="1", fCollapsed="0")
        cells = _first(root, "cellMetadata")
        if cells is None:
            cells = _add(root, "cellMetadata")
            root.insertBefore(cells, _first(root, "valueMetadata", "extLst"))
        _add(_add(cells, "bk"), "rc", t=kind, v="0")
        cells.setAttribute("count", str(len(records) + 1))
        return len(records) + 1

    @property
    def _relationships(self) -> str:
        return relationships_part(self.book.part)

    def _add_metadata(self) -> str:
        part = posixpath.join(posixpath.dirname(self.book.part), "metadata.xml")
        self._documents[part] = parseString(f'<metadata xmlns="{MAIN}"/>')
        types = self._open(CONTENT_TYPES)
        if all(item.getAttribute("PartName") != f"/{part}" for item in _all(types, "Override")):
            _add(types, "Override", PartName=f"/{part}", ContentType=_METADATA_TYPE)
        taken = self.book.package.relationships(self.book.part)
        free = next(f"rId{n}" for n in range(1, len(taken) + 2) if f"rId{n}" not in taken)
        kind = f"{RELATIONSHIPS}/sheetMetadata"
        _add(
            self._open(self._relationships),
            "Relationship",
            Id=free,
            Type=kind,
            Target="metadata.xml",
        )
        return part

    def _open(self, part: str) -> Element:
        document = self._documents.get(part)
        if document is None:
            # Our own parser goes first, since it refuses entities.
            self.book.package.xml(part)
            document = self._documents[part] = parseString(self.book.package.read(part))
        assert document.documentElement is not None
        return document.documentElement


def _all(parent: Element, tag: str) -> list[Element]:
    return list(parent.getElementsByTagNameNS("*", tag))


def _first(parent: Element, *tags: str) -> Element | None:
    children = (child for child in parent.childNodes if isinstance(child, Element))
    return next((child for child in children if child.localName in tags), None)


def _add(parent: Element, tag: str, **attributes: str) -> Element:
    assert parent.ownerDocument is not None
    name = f"{parent.prefix}:{tag}" if parent.prefix and ":" not in tag else tag
    element = parent.ownerDocument.createElementNS(parent.namespaceURI, name)
    for key, value in attributes.items():
        element.setAttribute(key, value)
    return parent.appendChild(element)
