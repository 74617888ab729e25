"""A long column is computed as one array, and must come out as it does cell by cell."""

import random

import pytest
from pytest import approx

import xlfit
from tests.workbook.recalc.books import Dynamic, with_openpyxl, with_xlsxwriter
from xlfit.workbook.recalc.compute import runs

ROWS = runs.SHORTEST + 20
VALUES = [
    0,
    1,
    -2,
    0.1,
    0.9,
    0.3,
    2.5,
    1e-9,
    1e200,
    None,
    "a",
    "A",
    "3",
    True,
    False,
    "#N/A",
    '=""',
]
OPERATORS = ["+", "-", "*", "/", "^", "=", "<>", "<", ">="]
LEAVES = ["A#", "B#", "C#", "A#", "B#", "$B$3", "2", "0.1", '""', "TRUE", "NA()", "COUNT($A:$A)"]
ARITY = {"IF": [2, 3], "IFERROR": [2], "LOG": [1, 2], "MOD": [2], "POWER": [2], "ROUND": [2]}


def random_formula(chance, depth):
    if depth == 0:
        return chance.choice(LEAVES)
    if chance.random() < 0.5:
        left, right = (random_formula(chance, chance.randrange(depth)) for _ in range(2))
        return chance.choice(["{}", "({})", "-{}"]).format(left + chance.choice(OPERATORS) + right)
    name = chance.choice([*sorted(runs._ITEM_BY_ITEM - {"", "NA", "PI"}), *["IF", "IFERROR"] * 5])
    count = chance.choice(ARITY.get(name, [1]))
    return f"{name}({','.join(random_formula(chance, depth - 1) for _ in range(count))})"


def values(path):
    return {
        result.cells: (result.formula, result.values) for result in xlfit.recalculate(path).results
    }


@pytest.mark.parametrize("seed", range(2))
def test_random_formulas_on_awkward_values(path, monkeypatch, seed):
    chance = random.Random(seed)
    rows = range(1, ROWS + 1)
    cells = {f"{column}{row}": chance.choice(VALUES) for column in "ABC" for row in rows}
    for column in "DEFGHIJKLMNOPQRSTUVWXYZ":
        formula = "=" + random_formula(chance, chance.randint(1, 3))
        cells |= {f"{column}{row}": formula.replace("#", str(row)) for row in rows}
    as_arrays = values(with_openpyxl(path, cells))
    monkeypatch.setattr(runs, "SHORTEST", ROWS + 1)
    assert as_arrays == values(path)


def test_columns_that_depend_on_themselves(path):
    cells = {"A1": 1, "B1": 1, "C1": 1}
    for row in range(2, ROWS + 1):
        cells |= {f"A{row}": f"=A{row - 1}+1", f"B{row}": f"=C{row - 1}+1", f"C{row}": f"=B{row}+1"}
    found = values(with_openpyxl(path, cells))
    assert [found[f"S!{c}{ROWS}"][1] for c in "AC"] == [((ROWS,),), ((2 * ROWS - 1,),)]


def test_a_column_before_and_after_a_fit(path):
    cells = {"E1": f"=POLYFIT_LS(B1:B{ROWS},A1:A{ROWS},1)", "F1": "=SUM(C:C)"}
    for row in range(1, ROWS + 1):
        cells |= {f"A{row}": row, f"B{row}": f"=3*A{row}+1", f"C{row}": f"=B{row}-$E$2*A{row}"}
    assert values(with_openpyxl(path, cells))["S!F1"][1][0] == approx((ROWS,))


def test_many_lookups_in_a_small_table_that_is_computed_later(path):
    cells = {"O'Neil!A1": Dynamic("=_xlfn.SEQUENCE(20)"), "E1": "=POLYFIT_LS({0;3},{0;1},1)"}
    cells |= {f"O'Neil!B{row}": f"=A{row}*S!$E$2" for row in range(1, 21)}
    table = "'O''Neil'!$A$1:$B$20"
    for row in range(1, ROWS + 1):
        cells[f"A{row}"] = f"=VLOOKUP(MOD(ROW(),20)+1,{table},2,0)+INDEX({table},2,1)+SUM({table})"
    found = values(with_xlsxwriter(path, cells))
    rows = range(1, ROWS + 1)
    assert [found[f"S!A{r}"][1][0][0] for r in rows] == approx([3 * (r % 20) + 845 for r in rows])
