"""Builds xlfit.xlam, on any system, from the add-in template of the installed xlwings.

The template gives the package and an empty VBA project. xlwings' own modules are taken out:
they let the active workbook choose the interpreter, and a cell can call their RunPython.
"""

import io
import re
import struct
import zipfile
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory

from pyopenvba import ExcelFile
from pyopenvba.cfb import CFB
from pyopenvba.vba import VBAModuleKind, compress, decompress

from xlfit.excel import sources
from xlfit.excel.places import ADDIN_NAME

_TEMPLATE = "xlwings/quickstart_addin_ribbon.xlam"
_DOCUMENTS = ("ThisWorkbook", "Sheet2")
_PROJECT_NAME_RECORD = 4


def build_addin() -> bytes:
    with TemporaryDirectory() as folder:
        draft = Path(folder) / ADDIN_NAME
        with ExcelFile(str(distribution("xlwings").locate_file(_TEMPLATE))) as template:
            _replace_modules(template)
            template.save(draft)
        with zipfile.ZipFile(draft) as package:
            parts = {name: package.read(name) for name in package.namelist()}
    parts["customUI/customUI.xml"] = sources.ribbon()
    parts["xl/vbaProject.bin"] = _renamed(parts["xl/vbaProject.bin"], b"xlfit")
    parts["xl/workbook.xml"] = _plain_workbook(parts["xl/workbook.xml"])
    parts["docProps/core.xml"] = _titled(parts["docProps/core.xml"])
    built = io.BytesIO()
    with zipfile.ZipFile(built, "w") as package:
        for name, content in parts.items():
            package.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return built.getvalue()


def is_current(addin: Path) -> bool:
    """Whether a file is the add-in that this package builds."""
    try:
        with ExcelFile(addin) as file:
            return sources.stamp() in file.get_module("Server")
    except Exception:
        # A damaged file can fail in any layer of the reader, and is not current either.
        return False


def _replace_modules(template: ExcelFile) -> None:
    # The reference is to a path on the template's machine, and only forms need it.
    template.remove_reference("MSForms")
    project = template.vba_project()
    for name in project.module_names():
        if name not in _DOCUMENTS:
            project.delete_module(name)
    for file_name, text in sources.modules().items():
        name, _, suffix = file_name.partition(".")
        code = text.replace("\n", "\r\n")
        if name in _DOCUMENTS:
            template.set_module(name, code)
        else:
            kind = VBAModuleKind.standard if suffix == "bas" else VBAModuleKind.other
            project.add_module(name, code, kind=kind)


def _renamed(project: bytes, name: bytes) -> bytes:
    """The project under another name, which is in two streams ([MS-OVBA] 2.3.1 and 2.3.4.2)."""
    storage = CFB.from_bytes(project)
    properties = re.sub(rb'(?m)^Name="[^"]*"', b'Name="%s"' % name, storage.get_stream("PROJECT"))
    storage.write_stream("PROJECT", properties)
    records, start = decompress(storage.get_stream_in_storage("VBA", "dir")), 0
    while True:
        kind, size = struct.unpack_from("<HI", records, start)
        if kind == _PROJECT_NAME_RECORD:
            break
        start += 6 + size
    record = struct.pack("<HI", kind, len(name)) + name
    records = records[:start] + record + records[start + 6 + size :]
    storage.write_stream_in_storage("VBA", "dir", compress(records))
    return bytes(storage.to_bytes())


def _plain_workbook(xml: bytes) -> bytes:
    """Without the template's folder, and with a window that Wizard.cls can show for a moment."""
    xml = re.sub(rb"<mc:AlternateContent.*?</mc:AlternateContent>", b"", xml)
    return xml.replace(b' visibility="hidden"', b"")


def _titled(xml: bytes) -> bytes:
    xml = re.sub(rb"(<dc:creator>|<cp:lastModifiedBy>)[^<]*", rb"\1xlfit", xml)
    return xml.replace(b"<dc:title />", b"<dc:title>xlfit</dc:title>")
