"""Results that fill several cells. Spills are placed one way with the engine and one without."""

from xml.etree.ElementTree import fromstring

import openpyxl
import pytest
from openpyxl.styles import Font
from openpyxl.worksheet.table import Table
from pytest import approx

import xlfit
from tests.workbook.recalc.books import (
    DATA,
    FIT,
    Dynamic,
    edit,
    parts,
    recalculated,
    stored,
    with_openpyxl,
    with_xlsxwriter,
)

# The file holds #SPILL! as Excel stores it.
BLOCKED = "#VALUE!"


@pytest.fixture(params=[{}, {"Z1": "=1+1"}], ids=["no engine", "engine"])
def data(request):
    return DATA | request.param


def array_range(path, cell):
    return openpyxl.load_workbook(path)["S"][cell].value.ref


def test_a_spill_grows_and_shrinks(path, data):
    with_xlsxwriter(path, data | {"C1": 2, "D5:D6": Dynamic("=POLYFIT_LS(B1:B6,A1:A6,C1)")})
    grown = recalculated(path, changes={"C1": 3})
    assert stored(grown, "D5:D9") == approx([1, 2, 3, 0, None], abs=1e-12)
    assert array_range(grown, "D5") == "D5:D8"
    assert openpyxl.load_workbook(grown, read_only=True)["S"].max_row == 8
    shrunk = recalculated(grown, changes={"C1": 0})
    assert stored(shrunk, "D5:D8") == approx([33.5, None, None, None])
    assert array_range(shrunk, "D5") == "D5"


OBSTACLES = {
    "number": ({"D3": 7}, None),
    "text": ({"D3": "note"}, None),
    "formula": ({"D3": "=POLYFIT_LS(B1:B6,A1:A6,0)"}, None),
    "merged cells": ({}, lambda book: book["S"].merge_cells("D3:E3")),
}


@pytest.mark.parametrize("formula", [f"={FIT}", f"={FIT}*1"])
@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_a_blocked_spill_overwrites_nothing(path, data, formula, obstacle):
    cells, prepare = OBSTACLES[obstacle]
    output = recalculated(with_openpyxl(path, data | cells | {"D1": formula}, prepare=prepare))
    third = 33.5 if obstacle == "formula" else cells.get("D3")
    assert stored(output, "D1:D3") == approx([BLOCKED, None, third])
    assert [error[:2] for error in xlfit.recalculate(path).errors] == [("S!D1", "#SPILL!")]


def test_the_blank_cells_of_a_table_block_a_spill(path, data):
    cells = data | {"F1": "a", "G1": "b", "D2": '=FIT_EACH(B1:B6,A1:A6,"poly1")'}
    table = Table(displayName="Empty", ref="F1:G4")
    with_openpyxl(path, cells, prepare=lambda book: book["S"].add_table(table))
    assert stored(recalculated(path), "D2:E2") == [BLOCKED, None]


def test_two_spills_that_cross(path, data):
    cells = data | {"D2": '=FIT_STAT(B1:B6,A1:A6,"poly1","covariance")', "E1": f"={FIT}"}
    output = recalculated(with_openpyxl(path, cells))
    assert [stored(output, cell) for cell in ("D2", "E1")].count(BLOCKED) == 1


def test_a_spill_past_the_last_row(path, data):
    (error,) = xlfit.recalculate(with_openpyxl(path, data | {"D1048575": f"={FIT}"})).errors
    assert error.code == "#SPILL!"


def test_setting_a_cell_blocks_a_spill_and_clearing_it_frees_it(path, data):
    cells = data | {"D1:D3": Dynamic(f"={FIT}"), "F1": "=POLYFIT_LS(D1#,A1:A3,0)"}
    blocked = recalculated(with_xlsxwriter(path, cells), changes={"D2": 9})
    assert [*stored(blocked, "D1:D3"), stored(blocked, "F1")] == [BLOCKED, 9, None, "#REF!"]
    freed = recalculated(blocked, changes={"D2": None})
    assert [*stored(freed, "D1:D3"), stored(freed, "F1")] == approx([1, 2, 3, 2])


def test_an_ordinary_spill_is_blocked_by_a_constant_that_no_formula_reads(path):
    cells = {"A1": Dynamic("=_xlfn.SEQUENCE(3)"), "A3": "x", "C1": Dynamic("=A1+1")}
    output = recalculated(with_xlsxwriter(path, cells))
    assert [*stored(output, "A1:A3"), stored(output, "C1")] == [BLOCKED, None, "x", BLOCKED]


def test_one_value_in_a_merged_cell(path, data):
    cells = data | {"D1": "=POLYFIT_LS(B1:B6,A1:A6,0)"}
    with_openpyxl(path, cells, prepare=lambda book: book["S"].merge_cells("D1:E2"))
    assert stored(recalculated(path), "D1") == approx(33.5)


@pytest.mark.parametrize(
    ("cells", "right"),
    [("D1:D2", [1, 2]), ("D1:D4", [1, 2, 3, "#N/A"]), ("D1:E2", [1, 1, 2, 2])],
)
def test_a_fixed_array_keeps_its_size(path, data, cells, right):
    output = recalculated(with_xlsxwriter(path, data | {cells: f"={FIT}"}))
    assert stored(output, cells) == approx(right)
    assert (array_range(output, "D1"), stored(output, "D5")) == (cells, None)


def test_a_plain_formula_that_excel_calculated_is_one_value(path, data):
    with_xlsxwriter(path, data | {"D1": f"={FIT}"})
    edit(path, lambda xml: xml.replace(' fullCalcOnLoad="1"', ""), "xl/workbook.xml")
    assert stored(recalculated(path), "D1:D2") == approx([1, None])


def test_a_plain_formula_added_to_excels_file_spills(path, data):
    with_xlsxwriter(path, data | {"D1": f"={FIT}"})
    edit(path, lambda xml: xml.replace(' fullCalcOnLoad="1"', ""), "xl/workbook.xml")
    edit(path, lambda xml: xml.replace("<v>-999</v>", ""))
    assert stored(recalculated(path), "D1:D3") == approx([1, 2, 3])


def test_new_cells_take_the_format_of_their_cell_row_or_column(path):
    def prepare(book):
        book["S"]["D2"].font = Font(size=20)
        book["S"].row_dimensions[3].font = Font(size=30)
        book["S"].column_dimensions["D"].font = Font(size=40)

    with_openpyxl(path, DATA | {"D1": "=POLYFIT_LS(B1:B6,A1:A6,3)"}, prepare=prepare)
    sheet = openpyxl.load_workbook(recalculated(path))["S"]
    assert [sheet[f"D{row}"].font.size for row in (2, 3, 4)] == [20, 30, 40]


def test_a_formula_that_starts_to_spill_is_stored_as_xlsxwriter_stores_one(path, tmp_path):
    output = parts(recalculated(with_openpyxl(path, DATA | {"D1": f"={FIT}"})))
    model = parts(with_xlsxwriter(tmp_path / "model.xlsx", {"A1": Dynamic("=1")}))

    def described(xml):
        return [(element.tag, dict(element.attrib)) for element in fromstring(xml).iter()]

    assert described(output["xl/metadata.xml"]) == described(model["xl/metadata.xml"])
    assert b'<c r="D1" cm="1"><f t="array" ref="D1:D3">' in output["xl/worksheets/sheet1.xml"]
    assert b'"/xl/metadata.xml"' in output["[Content_Types].xml"]
    assert b'Target="metadata.xml"' in output["xl/_rels/workbook.xml.rels"]


def test_a_spill_beside_the_metadata_of_a_picture(path, shared_data):
    path.write_bytes((shared_data / "excel-workbooks" / "xw_embed_image01.xlsx").read_bytes())
    formula = '<c r="B1"><f>POLYFIT_LS({1;3},{0;1},1)</f></c></row>'
    output = recalculated(edit(path, lambda xml: xml.replace("</row>", formula)))
    assert stored(output, "B1:B2", "Sheet1") == approx([1, 2])
    assert b'<c r="A1" t="e" vm="1">' in parts(output)["xl/worksheets/sheet1.xml"]
    root = fromstring(parts(output)["xl/metadata.xml"])
    order = ["metadataTypes", "futureMetadata", "futureMetadata", "cellMetadata", "valueMetadata"]
    assert [child.tag.partition("}")[2] for child in root] == order
    assert [dict(child[0][0].attrib)["t"] for child in root[-2:]] == ["2", "1"]


def test_libreoffice_reads_the_spill_and_we_read_what_it_saves(path, libreoffice):
    output = recalculated(with_openpyxl(path, DATA | {"D1": f"={FIT}", "E1": "=D3*10"}))
    saved = libreoffice(output)
    assert stored(saved, "E1") == approx(30)
    assert array_range(saved, "D1") == "D1:D3"
    again = recalculated(saved, changes={f"B{x + 1}": 4 * x * x for x in range(6)})
    assert [*stored(again, "D1:D3"), stored(again, "E1")] == approx([0, 0, 4, 40], abs=1e-12)


def test_newer_errors_are_reported_by_name_and_stored_as_excel_stores_them(path):
    cells = {"A1": Dynamic("=_xlfn._xlws.FILTER({1},{0})"), "B1": Dynamic("={1;2}"), "B2": 1}
    output = recalculated(with_xlsxwriter(path, cells))
    assert stored(output, "A1:B1") == ["#VALUE!", "#VALUE!"]
    results = xlfit.recalculate(output, path).results
    assert [str(result.values[0][0]) for result in results] == ["#CALC!", "#SPILL!"]
    assert path.read_bytes() == output.read_bytes()
