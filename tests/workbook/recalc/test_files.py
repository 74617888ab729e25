"""Files as other programs spell them, and files that must be refused."""

import re
import subprocess
import sys
import zipfile

import pytest
from pytest import approx

import xlfit
from tests.workbook.recalc.books import (
    DATA,
    FIT,
    edit,
    parts,
    recalculated,
    repack,
    stored,
    with_openpyxl,
    with_xlsxwriter,
)

SHEET = "xl/worksheets/sheet1.xml"
CELLS = DATA | {"C1": "a<b & c", "D1": f"={FIT}", "E1": '=C1&" "&ROUND(D3,0)'}
SPELLINGS = {
    "prefix": lambda x: re.sub(r"<(/?)(?=\w)", r"<\1x:", x).replace("xmlns=", "xmlns:x="),
    "no r": lambda x: re.sub(r' r="\w+"', "", x),
    "indented": lambda x: re.sub(r">(?=<(?!/[vft]>))", ">\r\n  ", x),
    "apostrophes": lambda x: re.sub(r'="([^"<>&]*)"(?=[ />?])', r"='\1'", x),
    "r last": lambda x: re.sub(r'<c( r="\w+")([^>/]*)', r"<c\2\1", x),
    "comment": lambda x: x.replace("</row>", '<!-- <c r="Z1"><v>1</v></c> --></row>'),
    "cdata": lambda x: x.replace("<v>17</v>", "<v><![CDATA[17]]></v>"),
    "character reference": lambda x: x.replace("<v>17</v>", "<v>1&#55;</v>"),
    "byte-order mark": lambda x: "\ufeff" + x,
    "utf-16": lambda x: x.replace("UTF-8", "UTF-16").encode("utf-16"),
    "rich inline text": lambda x: re.sub(
        r'<c r="C1".*?</c>',
        '<c r="C1" t="inlineStr"><is><r><t>a&lt;b</t></r><r><t xml:space="preserve"> &amp;_x0020_c'
        '</t></r><rPh sb="0" eb="1"><t>no</t></rPh></is></c>',
        x,
    ),
    "iso date": lambda x: x.replace('"B3"><v>17', '"B3" t="d"><v>1900-01-17T00:00:00'),
    "empty row": lambda x: x.replace(
        "</sheetData>", '<row r="9" ht="5" customHeight="1"/></sheetData>'
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_other_spellings_of_a_sheet(path, spelling):
    output = recalculated(edit(with_xlsxwriter(path, CELLS), SPELLINGS[spelling]))
    assert stored(output, "D1:D3") == approx([1, 2, 3])
    assert stored(output, "E1") == "a<b & c 3"


def test_every_part_with_a_prefix(path):
    contents = parts(with_xlsxwriter(path, CELLS, {"rate": "1"}))
    for name in (SHEET, "xl/workbook.xml", "xl/sharedStrings.xml", "xl/_rels/workbook.xml.rels"):
        contents[name] = SPELLINGS["prefix"](contents[name].decode())
    output = recalculated(repack(path, contents), changes={"rate": 2})
    assert [stored(output, "D3"), stored(output, "E1")] == approx([3, "a<b & c 3"])


def test_cells_go_between_rows_that_are_far_apart(path):
    cells = {f"A{row}": row for row in (1, 2, 50, 51, 700, 9000)} | {"C1": "=SUM(A:B)"}
    changes = {f"B{row}": 1 for row in (2, 3, 49, 52, 699, 8999, 9001)}
    output = recalculated(with_xlsxwriter(path, cells), changes=changes)
    assert stored(output, "C1") == 9804 + 7


def test_more_text_than_one_read_of_the_engine_holds(path):
    cells = {f"A{row}": f'=REPT("é",20000)&{row}' for row in range(1, 41)}
    results = xlfit.recalculate(with_openpyxl(path, cells)).results
    assert [result.values[0][0] for result in results] == [
        f"{'é' * 20000}{n}" for n in range(1, 41)
    ]


def test_a_chart_keeps_its_form_and_gets_the_new_values(path):
    def add_charts(book):
        for values in ("=S!$D$1:$D$3", "=S!$B$1:$B$3"):
            chart = book.add_chart({"type": "scatter"})
            chart.add_series({"categories": "=S!$A$1:$A$3", "values": values})
            book.worksheets()[0].insert_chart("H1", chart)

    before = parts(with_xlsxwriter(path, CELLS, prepare=add_charts))
    after = parts(recalculated(path))
    assert after["xl/charts/chart2.xml"] == before["xl/charts/chart2.xml"]
    old, new = (
        re.split(rb"<c:ptCount.*?(?=</c:numCache>)", p["xl/charts/chart1.xml"])
        for p in (before, after)
    )
    assert old == new
    points = re.findall(rb"<c:v>(.*?)<", after["xl/charts/chart1.xml"])
    assert list(map(float, points)) == approx([0, 1, 2, 1, 2, 3])


def flip_a_byte(path, part):
    with zipfile.ZipFile(path) as archive:
        place = archive.getinfo(part).header_offset + 100
    data = bytearray(path.read_bytes())
    data[place] ^= 0xFF
    path.write_bytes(data)


def laughs(xml):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    xml = xml.replace("?>", f'?><!DOCTYPE x [<!ENTITY e0 "ha">{entities}]>', 1)
    return re.sub("(<v>|<t>|<sheets>)", r"\1&e12;", xml, count=1)


def inflate(path, declared):
    """A part of 300 MB, in a file of 300 kB, that says it has `declared` bytes."""
    contents = parts(path)
    del contents[SHEET]
    with zipfile.ZipFile(
        repack(path, contents), "a", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        with archive.open(SHEET, "w") as part:
            for _ in range(300):
                part.write(bytes(1_000_000))
        archive.getinfo(SHEET).file_size = declared


def binary_workbook(path):
    edit(path, lambda xml: xml.replace("workbook.xml", "workbook.bin"), "_rels/.rels")


SPOILERS = {
    "empty": (lambda p: p.write_bytes(b""), "not an .xlsx"),
    "text": (lambda p: p.write_text("x,y\n1,2\n"), "not an .xlsx"),
    "other zip": (lambda p: repack(p, {"content.xml": "<a/>"}), "not an .xlsx"),
    "encrypted": (
        lambda p: p.write_bytes(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600)),
        "encrypted",
    ),
    "xlsb": (binary_workbook, ".xlsb"),
    "cut short": (lambda p: p.write_bytes(p.read_bytes()[:3000]), "damaged"),
    "bad sheet": (lambda p: flip_a_byte(p, SHEET), "damaged"),
    "bad theme": (lambda p: flip_a_byte(p, "xl/theme/theme1.xml"), "damaged"),
    "no sheet": (lambda p: repack(p, {k: v for k, v in parts(p).items() if k != SHEET}), "missing"),
    "half a sheet": (lambda p: edit(p, lambda x: x[: len(x) // 2]), "damaged"),
    "open cell": (lambda p: edit(p, lambda x: x.replace("</c>", "", 1)), "damaged"),
    "open row": (lambda p: edit(p, lambda x: x.replace("</row>", "", 1)), "damaged"),
    "bad number": (lambda p: edit(p, lambda x: x.replace("<v>17<", "<v>1,7<")), "damaged"),
    "bad string": (lambda p: edit(p, lambda x: x.replace('"s"><v>0', '"s"><v>-1')), "damaged"),
    "repeated cell": (lambda p: edit(p, lambda x: x.replace('"B1"', '"A1"')), "repeated"),
    "far cell": (lambda p: edit(p, lambda x: x.replace('"B6"', '"ZZZ6"')), "outside"),
    "entities in a sheet": (lambda p: edit(p, laughs), "entities"),
    "entities in strings": (lambda p: edit(p, laughs, "xl/sharedStrings.xml"), "entities"),
    "entities in the workbook": (lambda p: edit(p, laughs, "xl/workbook.xml"), "entities"),
    "huge array": (
        lambda p: edit(p, lambda x: x.replace("<f>", '<f t="array" ref="D1:XFD999999">', 1)),
        "limit",
    ),
}


@pytest.mark.parametrize("kind", SPOILERS)
def test_a_bad_file_is_refused_in_one_line(path, kind):
    spoil, reason = SPOILERS[kind]
    spoil(with_xlsxwriter(path, CELLS))
    before = path.read_bytes()
    with pytest.raises(xlfit.InputError, match=re.escape(reason)) as caught:
        xlfit.recalculate(path, path)
    assert "\n" not in str(caught.value) and len(str(caught.value)) < 255
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda path: inflate(path, 2_100_000_000), "The limit is"),
        (lambda path: inflate(path, 1000), "damaged"),
        (lambda path: edit(path, laughs, "xl/sharedStrings.xml"), "entities"),
    ],
)
def test_a_bomb_is_refused_under_a_cap_on_memory_and_time(path, spoil, reason):
    if sys.platform != "linux":
        pytest.skip("only Linux enforces these caps")
    spoil(with_xlsxwriter(path, CELLS))
    capped = (
        "import os, resource, sys; os.environ['OPENBLAS_NUM_THREADS'] = '1';"
        "resource.setrlimit(resource.RLIMIT_DATA, (200_000_000,) * 2);"
        "resource.setrlimit(resource.RLIMIT_CPU, (10, 10));"
        "from xlfit.cli import main; sys.exit(main())"
    )
    done = subprocess.run(
        [sys.executable, "-c", capped, "recalc", path], capture_output=True, text=True
    )
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert reason in line


def test_killing_it_while_it_writes_loses_nothing(path):
    before = with_xlsxwriter(path, CELLS).read_bytes()
    stalled = """import sys, time
from xlfit.cli import main
from xlfit.workbook.recalc.file import package
append = package._append
def stall(archive, file, *rest):
    append(archive, file, *rest)
    file.flush()
    print("writing", flush=True)
    time.sleep(600)
package._append = stall
main()"""
    command = [sys.executable, "-c", stalled, "recalc", path, "-o", path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        started = process.stdout.readline()
        process.kill()
    assert (started, path.read_bytes()) == ("writing\n", before)
    assert stored(recalculated(path), "D3") == approx(3)
