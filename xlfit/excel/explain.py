"""The Explain button. It recalculates one cell while the results of our functions are kept.

So the reason is found wherever the call stands in the formula, and nothing is kept otherwise.
"""

from xlfit.sheet.values import Cell, CellError, Grid

_recorded: list[Grid] | None = None


def start() -> None:
    global _recorded
    _recorded = []


def record(grid: Grid) -> None:
    if _recorded is not None:
        _recorded.append(grid)


def finish(shown: Cell | None, row: int, column: int) -> str:
    """Why a cell shows what it does. It is `row` and `column` away from its formula's cell."""
    global _recorded
    grids, _recorded = _recorded or [], None
    errors = [c for grid in grids for line in grid for c in line if isinstance(c, CellError)]
    in_place = [grid[row][column] for grid in grids if row < len(grid) and column < len(grid[0])]
    if not isinstance(shown, CellError):
        if errors:
            return f"This cell holds no error, but its formula met {_with_reason(errors[0])}"
        return "This cell holds no error. Select one that shows an error, such as #NUM!."
    # The first failure is the cause, since a call that is handed an error only passes it on.
    failed = [grid[0][0] for grid in grids if len(grid) <= 2 and len(grid[0]) == 1]
    for cell in (*failed, *in_place, *errors):
        if isinstance(cell, CellError) and cell == shown:
            return _with_reason(cell)
    if shown.code == "#SPILL!":
        return (
            "#SPILL!: the result needs empty cells below and to the right. Clear them, or move"
            " the formula; it cannot stand inside a table."
        )
    if shown.code == "#NAME?":
        return (
            "#NAME?: Excel does not know a name in this formula. Check the spelling and the"
            " quotes around text. If the workbook came from elsewhere, press Repair formulas."
        )
    if errors:
        return f"{shown.code} follows from {_with_reason(errors[0])}"
    if grids:
        return (
            f"{shown.code} does not come from xlfit, whose functions succeeded here. Check the"
            " rest of the formula, and that a Ctrl+Shift+Enter range is no larger than its result."
        )
    return (
        f"No xlfit function ran for this cell. If the {shown.code} comes from another cell,"
        " select that one; Trace Error, on the Formulas tab, finds it."
    )


def _with_reason(error: CellError) -> str:
    return f"{error.code}: {error.reason}"
