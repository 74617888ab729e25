"""Workbooks from elsewhere, as they open."""

from pathlib import Path

import openpyxl
import pytest
from pyopenvba.apps.excel import Range

from tests.excel.host import without_spills
from xlfit import CellError
from xlfit.excel.binding import rebind
from xlfit.sheet.registry import functions

WORKBOOKS = Path(__file__).parents[2] / "workbooks"
THEIRS = "C:\\Users\\O'Neil\\AppData\\Roaming\\Microsoft\\Excel\\XLSTART\\xlfit.xlam"
OWNER = "'{}'!".format(THEIRS.replace("'", "''"))
CALL = "POLYFIT_LS(B1:B3,A1:A3,1)"
LINE = [pytest.approx([1]), pytest.approx([2])]


@pytest.mark.parametrize(
    ("stored", "bare"),
    [
        (f"={OWNER}{CALL}", f"={CALL}"),
        (f"=xlfit.xlam!{CALL}", f"={CALL}"),
        (f"='https://example.com/a b/XLFIT.XLAM'!{CALL}", f"={CALL}"),
        (f"=2*_xludf.{CALL.lower()[:11]}B1)", "=2*POLYFIT_LS(B1)"),
        (f"=@{CALL}", f"=@{CALL}"),
        (f"={OWNER}QP_SOLVE({OWNER}{CALL})", f"=QP_SOLVE({CALL})"),
        (f'=IF(A1,"{OWNER}{CALL}",{OWNER}{CALL})', f'=IF(A1,"{OWNER}{CALL}",{CALL})'),
        (f"=T[it''s]+{OWNER}{CALL}+'a\"b'!A1", f"=T[it''s]+{CALL}+'a\"b'!A1"),
        (f"='C:\\other.xlam'!QP_SOLVE({OWNER}{CALL})", f"='C:\\other.xlam'!QP_SOLVE({CALL})"),
    ],
)
def test_our_calls_are_made_bare(stored, bare):
    assert rebind(stored) == bare


@pytest.mark.parametrize(
    "formula",
    [
        f"=MY_{CALL}", f"=my.{CALL}", f'="{CALL}"', f"=other.xlam!{CALL}", "='QP_SOLVE(1)'!A1",
        f"='C:\\notxlfit.xlam'!{CALL}", "=Table1[QP_SOLVE(x)]", "=T[[#All],[QP_SOLVE(x)]]",
        "=QP_SOLVE", f"={OWNER}OTHER(1)", f"=[1]!{CALL}",
    ],
)  # fmt: skip
def test_other_formulas_are_not_ours(formula):
    assert rebind(formula) is None


@pytest.fixture
def written(excel, monkeypatch):
    """The cells whose formulas are written, once the data is in."""
    excel.put("A1", [[1, 3], [2, 5], [3, 7]])
    log, original = [], Range.vba_set

    def vba_set(self, name, *arguments, **named):
        original(self, name, *arguments, **named)
        if name.lower().startswith("formula"):
            log.append((self.vba_get("Address").replace("$", ""), name))

    monkeypatch.setattr(Range, "vba_set", vba_set)
    return log


def opened(excel, written, formulas):
    for address, formula in formulas.items():
        excel.range(address).vba_set("FormulaArray" if ":" in address else "Formula2", formula)
    written.clear()
    excel.book.saved = True
    excel.event("Host_WorkbookOpen", excel.book)
    state = [excel.application.vba_get(n) for n in ("EnableEvents", "DisplayAlerts", "Calculation")]
    assert state == [True, True, -4105] and excel.book.saved and excel.vba.dialogs == []


def test_a_colleagues_links_and_formulas_are_pointed_here(excel, written):
    others = ["C:\\data\\prices.xlsx", "C:\\notxlfit.xlam"]
    excel.book.links = [THEIRS, *others]
    excel.enter("={0;0}", "D1")
    # As it is loaded from a file, with its stored value.
    excel.sheet.cell(1, 4).formula = f"={OWNER}{CALL}"
    opened(excel, written, {"E1": f'="{CALL}"', "F1": "=SUM(A1:A3)"})
    assert excel.book.links == [excel.addin.vba_get("FullName"), *others]
    assert written == [("D1", "Formula2")]
    assert excel.read(excel.range("D1:D2")) == LINE


def test_a_file_with_no_link_has_all_of_our_formulas_entered_again(excel, written):
    opened(excel, written, {"D1": f"={CALL}", "E1": f"=IFERROR({CALL},0)", "F1": "=D1*2"})
    assert written == [("D1", "Formula2"), ("E1", "Formula2")]


def test_a_fixed_array_stays_one(excel, written):
    opened(excel, written, {"D1:D2": f"={CALL}"})
    assert written == [("D1:D2", "FormulaArray")]
    assert excel.read(excel.range("D1:D2")) == LINE


def test_an_older_excel_repairs_through_formula(excel, written):
    excel.range("D1").vba_set("Formula", f"=SUM({CALL})")
    with without_spills():
        opened(excel, written, {})
    assert written == [("D1", "Formula")]


def test_a_formula_in_a_text_cell_stays_a_formula(excel, written):
    excel.enter(f"=SUM({CALL})", "D1")
    excel.range("D1").vba_set("NumberFormat", "@")
    opened(excel, written, {})
    assert excel.read(excel.range("D1")) == [pytest.approx([3])] and written
    assert excel.range("D1").vba_get("NumberFormat") == "@"


def test_a_defined_name_is_repaired(excel, written):
    names = excel.book.vba_get("Names")
    name = names.vba_get("Add", ["line", "=xlfit.xlam!POLYFIT_LS({3;5},{1;2},1)"])
    opened(excel, written, {})
    assert name.vba_get("RefersTo") == "=POLYFIT_LS({3;5},{1;2},1)"


def test_a_workbook_that_is_bound_or_is_not_ours_does_not_start_python(excel, written):
    excel.put("H1", [[f"'={CALL}"]])
    opened(excel, written, {"F1": "=SUM(A1:A3)", "G1": "=MY_FUNCTION(1)"})
    assert written == [] and excel.windows.commands == []
    excel.book.links = [excel.addin.vba_get("FullName")]
    opened(excel, written, {"D1": f"={CALL}"})
    assert written == [] and "rebind" not in dict(excel.windows.calls)


def test_a_protected_sheet_is_left_and_the_button_says_why(excel, written):
    excel.range("D1").vba_set("Formula2", f"=_xludf.{CALL}")
    excel.sheet.vba_get("Protect")
    opened(excel, written, {})
    assert written == []
    assert "Unprotect" in excel.press("repair")[0]
    excel.sheet.vba_get("Unprotect")
    assert excel.press("repair") == ["Formulas of xlfit's that were entered again: 1."]
    assert CellError("#NAME?") not in excel.read(excel.range("D1"))[0]


def test_what_is_refused_on_opening_is_tried_again_on_activation(excel, written):
    excel.enter(f"={CALL}", "D1")
    excel.sheet.vba_get("Protect")
    opened(excel, written, {})
    excel.sheet.vba_get("Unprotect")
    excel.event("Host_WorkbookActivate", excel.book)
    assert written == [("D1", "Formula2")]


def test_workbooks_that_opened_before_the_addin_are_repaired(excel, written):
    excel.book.links = [THEIRS]
    excel.event("Workbook_Open")
    assert excel.book.links == [excel.addin.vba_get("FullName")]


@pytest.mark.parametrize("path", sorted(WORKBOOKS.glob("*.xlsx")), ids=lambda path: path.stem)
def test_a_workbook_that_xlfit_wrote_gives_its_stored_values(excel, path):
    book = excel.model.open_workbook(path)
    excel.event("Host_WorkbookOpen", book)
    for stored in openpyxl.load_workbook(path, data_only=True):
        sheet = book.sheet_named(stored.title)
        # The model calculates a formula when its own cell is read.
        excel.read(sheet.vba_get("UsedRange"))
        for cell in (cell for row in stored.iter_rows() for cell in row):
            if isinstance(cell.value, float):
                found = excel.read(excel.range(cell.coordinate, sheet))
                assert found == [[pytest.approx(cell.value, rel=1e-6, abs=1e-8)]], cell
    called = set(dict(excel.windows.calls))
    assert "rebind" in called and called & set(functions())
