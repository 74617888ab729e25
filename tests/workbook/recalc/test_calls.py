"""xlfit's functions in workbooks: every stored form, and every kind of argument."""

import datetime as dt

import numpy as np
import openpyxl
import pytest
from openpyxl.worksheet.table import Table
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


def test_the_documented_cubic_spills_and_is_used(path, shared_data):
    points = np.loadtxt(shared_data / "cubic" / "0452-a.txt", skiprows=1).tolist()
    cells = {
        f"{c}{r}": v for r, row in enumerate(points, 2) for c, v in zip("AB", row, strict=True)
    }
    cells |= {"D2": "=POLYFIT_LS(B2:B102,A2:A102,3)", "F2": "=D5*10"}
    output = recalculated(with_openpyxl(path, cells))
    documented = [0.75618375, 3.35558613, -0.36394393, 0.01210265]
    assert stored(output, "D2:D5") == approx(documented, abs=5e-9)
    assert stored(output, "F2") == approx(0.1210265, abs=5e-8)
    formula = openpyxl.load_workbook(output)["S"]["D2"].value
    assert (formula.ref, formula.text) == ("D2:D5", "=POLYFIT_LS(B2:B102,A2:A102,3)")


@pytest.mark.parametrize(
    "prefix",
    ["", "[1]!", "xlfit.xlam!", r"'C:\Users\O''Neil\XLSTART\xlfit.xlam'!", "_xll.", "_xludf."],
)
@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_every_stored_form(path, prefix, case):
    output = recalculated(with_openpyxl(path, DATA | {"D1": f"={prefix}{case(FIT)}"}))
    assert stored(output, "D1:D3") == approx([1, 2, 3])


@pytest.mark.parametrize(
    ("formula", "right"),
    [
        ("POLYFIT_LS(B1:B6*2,A1:A6,1+1)", [2, 4, 6]),
        ("POLYFIT_LS({1;6;17},{0;1;2},2)", [1, 2, 3]),
        ("POLYFIT_LS(B:B,A:A,2)", [1, 2, 3]),
        ("POLYFIT_LS(B:B*2,A:A,2)", [2, 4, 6]),
        ('POLYFIT_LS(B1:B6,A1:A6,2,,,"origin=1")', [6, 8, 3]),
        ('POLYFIT_LS(OFFSET(B1,0,0,9),INDIRECT("A1:A"&9),2)', [1, 2, 3]),
        ("POLYFIT_LS(_xlfn.VSTACK(B1:B9),_xlfn.VSTACK(A1:A9),2)", [1, 2, 3]),
        ("POLYFIT_LS(B1:INDEX(B:B,4),A1:INDEX(A:A,4),2)", [1, 2, 3]),
        ("POLYFIT_LS(ys,xs,degree)", [1, 2, 3]),
        ("coefficients*10", [10, 20, 30]),
        ("quadratic(B1:B6*2)", [2, 4, 6]),
        (f"POLYFIT_LS({FIT},{{0;1;2}},1)", [1, 1, None]),
        (f"POLYFIT_LS(B1:B6-INDEX({FIT},1),A1:A6,2)", [0, 2, 3]),
        (f"IFERROR({FIT}+1,0)", [2, 3, 4]),
        (f"SUM({FIT}*{{1;10;100}})", [321, None, None]),
        (f"_xlfn.SINGLE({FIT})", [1, None, None]),
        ('IFERROR(POLYFIT_LS(B1:B2,A1:A2,5),"no")', ["no", None, None]),
        (
            "_xlfn.LET(_xlpm.x,A1:A6,_xlpm.y,B1:B6-_xlpm.x,"
            "_xlpm.c,POLYFIT_LS(_xlpm.y,_xlpm.x,2),_xlpm.c*SUM(_xlpm.x))",
            [15, 15, 45],
        ),
    ],
)
def test_arguments_and_nesting(path, formula, right):
    names = {
        "xs": "S!$A$1:$A$6",
        "ys": "OFFSET(S!$B$1,0,0,COUNT(S!$B:$B))",
        "degree": "2",
        "coefficients": "POLYFIT_LS(ys,xs,2)",
        "quadratic": "_xlfn.LAMBDA(_xlpm.xs,POLYFIT_LS(_xlpm.xs,S!$A$1:$A$6,2))",
    }
    output = recalculated(with_openpyxl(path, DATA | {"D1": "=" + formula}, names))
    assert stored(output, "D1:D3") == approx(right, abs=1e-12)


@pytest.mark.parametrize("ordinary", [{}, {"J1": "=1+1"}], ids=["no engine", "engine"])
def test_a_chain_through_cells_that_have_not_spilled_yet(path, ordinary):
    cells = {
        "C1": "=POLYFIT_LS(D1:D2,A1:A2,0)",
        "D1": "=POLYFIT_LS(E2:E3,A1:A2,1)",
        "E1": f"={FIT}",
        "F1": "=POLYFIT_LS(_xlfn.ANCHORARRAY(E1),A1:A3,1)",
    }
    output = recalculated(with_openpyxl(path, DATA | cells | ordinary))
    assert stored(output, "C1:F2") == approx([1.5, 2, 1, 1, None, 1, 2, 1])


def test_ordinary_formulas_between_two_fits(path):
    cells = {f"G{r}": f"=B{r}-$D$3*A{r}^2" for r in range(1, 7)}
    cells |= {"C1": "=POLYFIT_LS(G1:G6,A1:A6,1)", "D1": f"={FIT}", "H1": '=INDIRECT("C2")*5'}
    output = recalculated(with_openpyxl(path, DATA | cells))
    assert [*stored(output, "C1:C2"), stored(output, "H1")] == approx([1, 2, 10])


def test_computed_arguments_among_filled_cells(path):
    cells = {f"{column}{row}": 0 for column in "DE" for row in range(1, 9)}
    cells |= {"D2": "=SUM(POLYFIT_LS(B1:B6*ROW(),A1:A6,2))", "D3": "=SUM(OFFSET(G1,ROW()-3,0,3))"}
    cells |= {"G1": f"={FIT}", "C1": "=POLYFIT_LS(D3*{1;1},{1;2},0)"}
    output = recalculated(with_openpyxl(path, DATA | cells))
    assert [stored(output, cell) for cell in ("D2", "D3", "C1")] == approx([12, 6, 6])


def test_a_shared_formula(path):
    call = 'FIT_PREDICT($B$1:$B$6,$A$1:$A$6,"poly2",A1+10)'
    with_xlsxwriter(path, DATA | {"D1": f"={call}", "D2": "=7", "D3": "=7"})
    master = '<f t="shared" ref="D1:D3" si="0">FIT'
    edit(path, lambda x: x.replace("<f>FIT", master).replace("<f>7</f>", '<f t="shared" si="0"/>'))
    assert stored(recalculated(path), "D1:D3") == approx([321, 386, 457])


def test_a_table_with_a_calculated_column(path):
    cells = {"A1": "x", "B1": "y [mV]", "C1": "fit", "E1": "=POLYFIT_LS(Data[fit],Data[x],1)"}
    for row, (x, y) in enumerate([(0, 1), (1, 2), (2, 6)], 2):
        predicted = "=FIT_PREDICT(Data[y '[mV']],Data[x],\"poly1\",Data[[#This Row],[x]])"
        cells |= {f"A{row}": x, f"B{row}": y, f"C{row}": predicted}
    table = Table(displayName="Data", ref="A1:C4")
    output = recalculated(with_openpyxl(path, cells, prepare=lambda b: b["S"].add_table(table)))
    assert stored(output, "C2:C4") == approx([0.5, 3, 5.5])
    assert stored(output, "E1:E2") == approx([0.5, 2.5])


@pytest.mark.parametrize(
    "sheet", ["My data", "O'Neil", "A1", "x&y<z>", "2024", "数据", "a!b", "{0}"]
)
def test_odd_sheet_names(path, sheet):
    on = "'" + sheet.replace("'", "''") + "'!"
    cells = {f"{sheet}!{cell}": value for cell, value in DATA.items()}
    cells |= {"D1": f"=POLYFIT_LS({on}B1:B6,{on}A1:A6*1,2)", "E1": f"={on}A2", "E2": f"={on}A3"}
    output = recalculated(with_openpyxl(path, cells), changes={f"{on}C1": 1})
    assert stored(output, "D1:E2") == approx([1, 1, 2, 2])


@pytest.mark.parametrize(("date1904", "origin"), [(False, 46023), (True, 44561)])
def test_both_date_systems(path, date1904, origin):
    cells = {f"A{day}": dt.datetime(2026, 1, day) for day in (1, 2, 3)} | {
        "B1": 5,
        "B2": 7,
        "B3": 9,
    }
    cells |= {"D1": Dynamic('=POLYFIT_LS(B1:B3,A1:A3,1,,,"origin="&DATE(2026,1,1))'), "E1": "=A1"}
    with_xlsxwriter(path, cells | {"F1": "=DAY(G1)"}, options={"date_1904": date1904})
    output = recalculated(path, changes={"G1": dt.date(2026, 3, 9)})
    assert stored(output, "D1:F2") == approx([5, origin, 9, 2, None, None])


def test_gaps_and_errors_in_the_data(path):
    ys = [1, 2, None, "#N/A", 17, 26]
    cells = DATA | {f"B{row}": y for row, y in enumerate(ys, 1)} | {"D1": f"={FIT}"}
    assert stored(recalculated(with_openpyxl(path, cells)), "D1:D3") == approx([1, 0, 1], abs=1e-12)
    (error,) = xlfit.recalculate(with_openpyxl(path, cells | {"B3": "#REF!"})).errors
    assert (error.cell, error.code) == ("S!D1", "#REF!")
    assert "row 3" in error.reason


def test_a_fit_of_random_numbers_is_of_the_stored_ones(path):
    cells = {f"B{row}": "=RAND()" for row in range(1, 7)} | {"C1": Dynamic("=_xlfn.RANDARRAY(6)")}
    cells |= {"D1": "=POLYFIT_LS(B1:B6+_xlfn.ANCHORARRAY(C1),A1:A6,0)", "E1": "=SUM(B1:C6)/6"}
    output = recalculated(with_xlsxwriter(path, DATA | cells))
    assert stored(output, "D1:E1") == approx([sum(stored(output, "B1:C6")) / 6] * 2)


def test_other_kinds_of_function(path):
    cells = {"A1": "=QP_SOLVE({2,0;0,2},{-2;-4})", "C1": '=LAGRANGE_CRIT("(x-3)^2")'}
    output = recalculated(with_openpyxl(path, cells))
    assert stored(output, "A1:A2") == approx([1, 2])
    assert stored(output, "C1:E2") == approx(["x", "f", "kind", 3, 0, "min"])


def test_calls_on_plain_ranges_do_not_start_the_engine(path, monkeypatch):
    monkeypatch.setattr("xlfit.workbook.recalc.engine.adapter.Engine", None)
    assert stored(recalculated(with_openpyxl(path, DATA | {"D1": f"={FIT}"})), "D3") == approx(3)
