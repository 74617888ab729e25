"""No stale or guessed value is passed off as fresh."""

import pytest
from pytest import approx

import xlfit
from tests.workbook.recalc.books import (
    DATA,
    FIT,
    Dynamic,
    edit,
    recalculated,
    stored,
    with_openpyxl,
    with_xlsxwriter,
)
from xlfit.workbook.recalc import UnsupportedError

NAMES = {
    "hidden": "IFERROR(OTHER(1),0)",
    "loop": "loop+1",
    "factorial": "_xlfn.LAMBDA(_xlpm.n,IF(_xlpm.n<2,1,_xlpm.n*factorial(_xlpm.n-1)))",
}


def refused(path):
    output = path.with_name("out.xlsx")
    with pytest.raises(UnsupportedError) as caught:
        xlfit.recalculate(path, output)
    assert not output.exists()
    return {cell.removeprefix("S!"): reason for cell, reason in caught.value.cells}


@pytest.mark.parametrize(
    ("formula", "reason"),
    [
        ("IFERROR(OTHER(A1),0)", "OTHER"),
        ("IFERROR(_xll.OTHER(A1),0)", "OTHER"),
        ("IFERROR([1]!SUM(A1),0)", "SUM"),
        ("other.xlam!POLYFIT_LS(B1:B6,A1:A6,2)", "POLYFIT_LS"),
        ("POLYFIT_LS(B1:B6,A1:A6,IFERROR(OTHER(),2))", "OTHER"),
        ("hidden", "OTHER"),
        ("loop", "circular"),
        ("IFERROR(1+*2,0)", "cannot read"),
        ("SUM(A1", "cannot be read"),
        ("SUM(A1;A2)", "cannot be read"),
        ("IFERROR(Missing!A1,0)", "no such sheet"),
        ("IFERROR(SUM(Missing[x]),0)", "no such table"),
        ("IFERROR('[other.xlsx]S'!A1,0)", "another workbook"),
        ("_xlfn.BYCOL(B1:B6,_xlfn.LAMBDA(_xlpm.y,POLYFIT_LS(_xlpm.y,A1:A6,0)))", "LAMBDA"),
        ("_xlfn.LET(_xlpm.y,_xlfn.RANDARRAY(6),POLYFIT_LS(_xlpm.y,_xlpm.y,1))", "random"),
    ],
)
def test_the_cell_and_its_dependents_are_named(path, formula, reason):
    cells = {"D1": "=" + formula, "E1": "=IFERROR(D1,1)", "F1": "=POLYFIT_LS(E1,A1,0)", "G1": "=A2"}
    found = refused(with_openpyxl(path, DATA | cells, NAMES))
    assert list(found) == ["D1", "E1", "F1"]
    assert reason in found["D1"]
    assert "S!D1" in found["F1"]


@pytest.mark.parametrize(
    ("cells", "cycle"),
    [
        ({"D1": "=IFERROR(E1,1)", "E1": "=D1"}, {"D1", "E1"}),
        ({"D1": "=SUM(D:D)"}, {"D1"}),
        ({"D1": '=IFERROR(INDIRECT("D1"),0)+1'}, {"D1"}),
        ({"D1": "=OFFSET(D1,0,1)", "E1": "=D1*0"}, {"D1", "E1"}),
        # These settle at once, so only the graph can tell.
        ({"D1": f"={FIT}", "B1": "=1+0*D1"}, {"D1", "B1"}),
        ({"D1": f"={FIT}", "B1": "=1+0*D3"}, {"D1", "B1"}),
        ({"D1": f"={FIT}", "B1": '=1+0*INDIRECT("D"&3)'}, {"D1", "B1"}),
        ({"B7": "=POLYFIT_LS(B:B,A:A,2)"}, {"B7"}),
        ({"D1": Dynamic("=_xlfn.SEQUENCE(E1)"), "E1": "=2+0*D2"}, {"D1"}),
        ({"D1": Dynamic("=_xlfn.SEQUENCE(3)+0*D2")}, {"D1"}),
    ],
)
def test_cycles(path, cells, cycle):
    found = refused(with_xlsxwriter(path, DATA | cells))
    assert found.keys() == cycle
    assert "circular" in next(iter(found.values()))


@pytest.mark.parametrize(
    ("formula", "right"),
    [
        ("ROWS(D$1:D3)", 3),
        ("OFFSET(D3,0,-2)", 17),
        ('CELL("row",D3)', 3),
        ("factorial(5)", 120),
        ("IFERROR(undefined,4)", 4),
        ("_xlfn.REDUCE(0,A1:A3,_xlfn.LAMBDA(_xlpm.a,_xlpm.b,_xlpm.a+OFFSET(B1,_xlpm.b,0)))", 24),
    ],
)
def test_what_only_looks_unsupported(path, formula, right):
    output = recalculated(with_openpyxl(path, DATA | {"D3": "=" + formula}, NAMES))
    assert stored(output, "D3") == right


def test_a_dependent_through_a_computed_reference(path):
    with_xlsxwriter(path, {"A1": "=OTHER()", "B1": '=INDIRECT("A"&1)', "C1": '=INDIRECT("A"&2)'})
    listed = xlfit.recalculate(path, keep_unsupported=True).unsupported
    assert [item.cell for item in listed] == ["S!A1", "S!B1"]


def test_kept_cells_stand_as_their_stored_values(path):
    cells = {"C1:C2": Dynamic("=OTHER()"), "D1": f"={FIT}", "E1": "=SUM(C1#)+D3", "F1": "=F1+1"}
    done = xlfit.recalculate(with_xlsxwriter(path, DATA | cells), path, keep_unsupported=True)
    assert [item.cell for item in done.unsupported] == ["S!C1", "S!F1", "S!E1"]
    assert stored(path, "C1:F1") == approx([-999, 1, -996, -999])


def test_nothing_is_computed_from_a_kept_cell_with_no_value(path):
    with_openpyxl(path, {"A1": "=OTHER()", "B1": "=IFERROR(A1+1,5)", "C1": "=2*3"})
    assert stored(recalculated(path, keep_unsupported=True), "A1:C1") == [None, None, 6]


def data_table(path, corner):
    cells = DATA | {"C1": 2, "E1": corner, "D2": 1, "D3": 2, "E2": "=7", "E3": -1, "F1": "=E3+1"}
    table = '<f t="dataTable" ref="E2:E3" dt2D="0" dtr="0" r1="C1"/>'
    return edit(with_xlsxwriter(path, cells), lambda xml: xml.replace("<f>7</f>", table))


def test_a_data_table_of_ordinary_formulas(path):
    output = recalculated(data_table(path, "=C1*B2"))
    assert [*stored(output, "E1:E3"), stored(output, "F1")] == [12, 6, 12, 13]


def test_a_data_table_over_a_fit_is_refused(path):
    assert list(refused(data_table(path, "=SUM(POLYFIT_LS(B1:B6,A1:A6,C1))"))) == ["E2", "F1"]


@pytest.mark.parametrize(
    ("definition", "depth", "reason"), [("{0}+1", 1000, "too deeply"), ("{0}+{0}", 40, "too long")]
)
def test_names_that_nest_without_end(path, definition, depth, reason):
    names = {f"name_{n}": definition.format(f"name_{n + 1}") for n in range(depth)}
    assert reason in refused(with_openpyxl(path, {"A1": "=name_0"}, names))["A1"]


def test_precision_as_displayed_is_refused(path):
    with_xlsxwriter(path, {"A1": "=1/3"})
    edit(path, lambda xml: xml.replace("<calcPr ", '<calcPr fullPrecision="0" '), "xl/workbook.xml")
    assert "precision" in refused(path)["A1"]
