"""Worked problems for the user to overwrite: a quadratic programme, a frontier, a Lagrange problem.

Inputs stand on the left. Each result has nothing below it or to its right, so it can grow.
"""

from dataclasses import dataclass, replace

import numpy as np

from xlfit.layout.charts import CHART_WIDTH, FIT_HEIGHT
from xlfit.layout.draft import Draft, Range, Rows, call, numbers
from xlfit.layout.plan import Area, Axis, Chart, Series, Sheet, Style
from xlfit.layout.styles import (
    BLUE,
    HEADER,
    INPUT,
    LEFT_HEADER,
    MARGIN,
    ORANGE,
    RIGHT,
    TEXT_INPUT,
)

_PERCENT = "0.0%"
_TOP = 3
# A chart's ranges are fixed, so they take in the rows of a longer frontier.
_FRONTIER_ROWS = 100


def _inputs(draft: Draft, row: int, header: list[str], rows: Rows, style: Style = INPUT) -> Range:
    """A table with a header and a column of labels, whose other cells are for the user to edit."""
    table = draft.put(row, 0, [header, *rows])
    draft.style(table.area.part(0, 0, 1, len(header)), HEADER)
    draft.style(table.area.corner, LEFT_HEADER)
    draft.style(table.area.part(1, 1, len(rows), len(header) - 1), style)
    return table


def plan_qp(name: str = "QP") -> Sheet:
    draft = Draft(name)
    draft.heading(
        "Quadratic programme: the cheapest way to meet demand",
        "Minimises ½x'Qx + R'x. Overwrite the shaded cells; insert rows and columns for more.",
    )
    plants = ["Coal", "Gas", "Hydro", "Oil"]
    count = len(plants)
    draft.add_columns(22, *[9] * (count + 1), MARGIN)
    curvature = np.diag([0.02, 0.04, 0.01, 0.08]).tolist()
    quadratic = _inputs(
        draft, _TOP, ["Q", *plants], [[p, *row] for p, row in zip(plants, curvature, strict=True)]
    )
    each = _inputs(
        draft,
        9,
        ["Each variable", *plants],
        [
            ["R", 16, 22, 5, 45],
            ["Lower bound", 100, 50, 0, 20],
            ["Upper bound", 400, 350, 150, 100],
        ],
    )
    at_most = _inputs(
        draft,
        14,
        ["Inequalities", *plants, "At most"],
        [["Emissions", 0.9, 0.4, 0, 0.7, 384], ["North line", 1, 1, 0, 0, 600]],
    )
    equal = _inputs(draft, 18, ["Equalities", *plants, "Equals"], [["Demand", 1, 1, 1, 1, 720]])
    options = draft.setting(21, "Options", "maximize=FALSE")
    draft.style(options.area.part(0, 0, 1, 2), TEXT_INPUT)
    linear, lower, upper = (each.part(row, 1, 1, count) for row in (1, 2, 3))
    # With its header in the range, a constraint inserted above the first one counts.
    sides = [
        side
        for table in (at_most, equal)
        for side in (table.part(0, 0, table.area.rows, count + 1), table.column(count + 1))
    ]
    result = call("QP_REPORT", quadratic, linear, *sides, lower, upper, options)
    column = draft.add_columns(25)
    draft.add_columns(11, 9, 9, 9, 11, 13, 14, 15, style=RIGHT)
    draft.put(_TOP, column, [["Solution", *[None] * 8]], LEFT_HEADER)
    draft.spill(_TOP + 1, column, result)
    return draft.finish()


def plan_frontier(name: str = "Frontier") -> Sheet:
    draft = Draft(name)
    draft.heading(
        "Efficient frontier",
        "The least volatile portfolio for each return. Overwrite the made-up shaded cells.",
    )
    assets = ["Bonds", "Property", "Shares", "Growth"]
    count = len(assets)
    draft.add_columns(20, *[14] * count, MARGIN)
    matrix = [
        [0.0036, 0.0012, 0.001, -0.0008],
        [0.0012, 0.0144, 0.008, 0.009],
        [0.001, 0.008, 0.0289, 0.025],
        [-0.0008, 0.009, 0.025, 0.0625],
    ]
    covariance = _inputs(
        draft,
        _TOP,
        ["Covariance", *assets],
        [[asset, *row] for asset, row in zip(assets, matrix, strict=True)],
        replace(INPUT, number_format="0.0000"),
    )
    each = _inputs(
        draft,
        9,
        ["Each asset", *assets],
        [
            ["Expected return", 0.03, 0.055, 0.08, 0.105],
            ["Least weight", *[0] * count],
            ["Greatest weight", *[1] * count],
        ],
        replace(INPUT, number_format=_PERCENT),
    )
    returns, lower, upper = (each.part(row, 1, 1, count) for row in (1, 2, 3))
    draft.put(13, 0, [["Volatility"]])
    for at in range(1, count + 1):
        variance = covariance.part(at, at)
        root = numbers(f"SQRT({variance.text})", np.sqrt(variance.values.numbers))
        draft.spill(13, at, root, Style(_PERCENT))
    options = draft.setting(15, "Options", "points=25")
    result = call("QP_FRONTIER", covariance, returns, None, lower, upper, options)
    column = draft.add_columns(*[11] * (count + 10), style=replace(RIGHT, number_format=_PERCENT))
    table = draft.spill(_TOP, column, result).area
    draft.style(table.part(0, 0, 1, table.columns), HEADER)
    earned, risk = (table.part(1, at, _FRONTIER_ROWS) for at in (0, 1))
    series = (
        Series("Frontier", risk, earned, "line", ORANGE),
        Series("Assets", Area(13, 1, 1, count), returns.area, "points", BLUE, marker_size=7),
    )
    axes = Axis("Volatility", "0%"), Axis("Expected return", "0%")
    draft.charts.append(
        Chart(Area(17, 0), CHART_WIDTH, FIT_HEIGHT, "Risk and return", *axes, series)
    )
    return draft.finish()


@dataclass(frozen=True)
class LagrangeProblem:
    title: str
    objective: str
    constraints: str
    variables: str = ""
    values: str = ""


TIN_CAN = LagrangeProblem(
    "the can that uses the least metal",
    "2*pi*r*h + 2*pi*r^2",
    "pi*r^2*h = V; r > 0",
    "r, h",
    "V = 1000",
)


def plan_lagrange(name: str = "Lagrange", problem: LagrangeProblem = TIN_CAN) -> Sheet:
    draft = Draft(name)
    draft.heading(
        f"Critical points: {problem.title}",
        "Overwrite the shaded cells. Put a semicolon between constraints, and between values.",
    )
    draft.add_columns(*[15] * 10, style=RIGHT)
    typed = {
        "Objective": problem.objective,
        "Constraints": problem.constraints,
        "Variables": problem.variables,
        "Values": problem.values,
    }
    cells = [draft.setting(row, *item) for row, item in enumerate(typed.items(), _TOP)]
    draft.style(Area(_TOP, 1, len(cells), 4), TEXT_INPUT)
    table = draft.spill(_TOP + len(cells) + 1, 0, call("LAGRANGE_CRIT", *cells)).area
    draft.style(table.part(0, 0, 1, table.columns), HEADER)
    return draft.finish()
