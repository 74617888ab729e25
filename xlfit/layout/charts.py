"""The charts of one fit, and the tables of points that they plot.

A chart never reads the data itself. One text among its x, such as `NA`, makes Excel plot every
point against 1, 2, 3…, so each column passes through a formula that turns gaps into #N/A.
"""

import math
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from xlfit.core.arrays import Array
from xlfit.layout.draft import Draft, Range, Term, call, literal, numbers
from xlfit.layout.plan import Area, Axis, Chart, Series, Style
from xlfit.layout.styles import (
    BLUE,
    GREY,
    HEADER,
    MARGIN,
    ORANGE,
    number_format_for,
    width_for,
)
from xlfit.layout.variables import Variable, Variables
from xlfit.sheet.block import as_text, from_rows

CHART_WIDTH, FIT_HEIGHT, RESIDUAL_HEIGHT = 420, 290, 180
CHART_COLUMN = 80
"""The width of a column that holds a chart."""

# Excel redraws a chart of more points too slowly to work beside it.
_MOST_POINTS = 20_000
_GAP = 8


@dataclass(frozen=True)
class FitCall:
    """The arguments that every formula of one fit shares."""

    y: Term
    x: Term
    model: Term
    weights: Term
    constraints: Term | None
    options: Term

    def __call__(self, name: str, *more: Term, option: str = "") -> Term:
        options = self.options
        if option:
            typed = as_text(options.values.cell(0, 0) or "")
            options = Term(f'{options.text}&";{option}"', from_rows([[f"{typed};{option}"]]))
        return call(
            name, self.y, self.x, self.model, *more, self.weights, self.constraints, options
        )


def inert(title: str) -> str:
    """A title that no host takes for a link to a cell, thanks to invisible word joiners."""
    joiner = "\u2060"
    return (joiner * title.startswith("=") + title.replace("!", f"!{joiner}"))[:200]


def _between(values: Array) -> Array:
    """Values such as a curve takes across the same range, which are seldom whole."""
    return np.linspace(np.nanmin(values), np.nanmax(values), 102)


def _suits_log_axis(x: Array, y: Array) -> bool:
    """Whether x is spread like a series of dilutions, which may have a zero, and y bends."""
    levels = np.unique(x[x > 0])
    if (x < 0).any() or len(levels) < 4 or levels[-1] < max(50 * levels[0], 6 * np.median(levels)):
        return False
    # A straight line should look straight.
    both = (x > 0) & ~np.isnan(y)
    if both.sum() < 3 or not np.ptp(y[both]) or not np.ptp(x[both]):
        return True
    straight, bent = np.abs(np.corrcoef([y[both], x[both], np.log(x[both])])[0, 1:])
    return bool(straight < max(bent, 0.5))


class FitCharts:
    """Adds the tables to a draft, from a corner downward and rightward, and then the charts."""

    def __init__(self, draft: Draft, variables: Variables) -> None:
        # With several columns of x there is no curve to draw, so y is plotted against the fit.
        x, y = variables.x[0] if len(variables.x) == 1 else None, variables.y[0]
        self._draft, self._x, self._y = draft, x, y
        rows = len(y.numbers)
        # A step that shares no small factor with a repeating design meets all of its levels.
        steps = count(math.ceil(rows / _MOST_POINTS))
        self._step = next(step for step in steps if math.gcd(step, 2 * 3 * 5 * 7) == 1)
        self._logarithmic = x is not None and _suits_log_axis(
            x.numbers[:: self._step], y.numbers[:: self._step]
        )

    def add_columns(self) -> int:
        """Add the tables' columns to the sheet, and give the first."""
        y_style = Style(number_format_for(_between(self._y.numbers)))
        first = self._draft.next_column
        if self._x:
            self._add_column(self._x)
        self._add_column(self._y)
        self._draft.add_columns(12, 12, style=y_style)
        if self._x:
            self._draft.add_columns(MARGIN)
            is_plain = self._x.number_format == "General" and not self._logarithmic
            shown = (
                number_format_for(_between(self._x.numbers)) if is_plain else self._x.number_format
            )
            self._add_column(replace(self._x, number_format=shown))
            self._draft.add_columns(12, 12, 12, style=y_style)
        else:
            # A chart may stand over these columns, so together they are as wide as one.
            self._draft.add_columns(CHART_COLUMN - 3 * 12)
        return first

    def _add_column(self, variable: Variable) -> None:
        width = width_for(variable.label, variable.number_format)
        self._draft.add_columns(width, style=Style(variable.number_format))

    def draw(self, fit: FitCall, tables: Area, charts: Area, title: str) -> None:
        terms = [
            (self._y.label, self._plottable(fit.y)),
            ("Fitted", self._statistic(fit, "fitted")),
            ("Residual", self._statistic(fit, "residuals")),
        ]
        if self._x:
            terms.insert(0, (self._x.label, self._plottable(fit.x, self._logarithmic)))
        self._draft.put(tables.row, tables.column, [[label for label, _ in terms]], HEADER)
        *x, y, fitted, residuals = (
            self._points(tables.part(1, at), term) for at, (_, term) in enumerate(terms)
        )
        across = x[0] if x else fitted
        if self._x:
            lines = self._curve(fit, tables.part(0, len(terms) + 1), self._x, across)
            x_axis = Axis(inert(self._x.label), self._x.number_format, self._logarithmic)
            if self._logarithmic and (self._x.numbers == 0).any():
                x_axis = replace(x_axis, title=f"{x_axis.title}; 0 is off this scale")
        else:
            lines = (Series("Where data = fit", fitted.area, fitted.area, "line", ORANGE),)
            x_axis = Axis(inert(f"Fitted {self._y.label}"))
        if self._step > 1:
            title += f" (1 row in {self._step} is plotted)"
        y_axis = Axis(inert(self._y.label), self._y.number_format)
        size = 5 if y.area.rows < 300 else 2
        data = Series("Data", across.area, y.area, "points", BLUE, marker_size=size)
        series = (data, *lines)
        scatter = (replace(data, name="Residuals", y=residuals.area, in_legend=False),)
        self._draft.charts += [
            Chart(charts, CHART_WIDTH, FIT_HEIGHT, inert(title), x_axis, y_axis, series),
            Chart(
                charts, CHART_WIDTH, RESIDUAL_HEIGHT, "Residuals", x_axis, Axis("Data − fit"),
                scatter, drop=FIT_HEIGHT + _GAP,
            ),
        ]  # fmt: skip

    def _plottable(self, data: Term, positive: bool = False) -> Term:
        cells, values = data.text, data.values.numbers[:, 0]
        if positive:
            text = f"IFERROR(IF({cells}+0>0,{cells}+0,NA()),NA())"
            return self._thinned(text, np.where(values > 0, values, np.nan))
        return self._thinned(f'IF({cells}="",NA(),IFERROR({cells}+0,NA()))', values)

    def _statistic(self, fit: FitCall, item: str) -> Term:
        term = fit("FIT_STAT", literal(item))
        if self._step == 1 or term.values.shape[0] == 1:
            return term
        return self._thinned(term.text, term.values.numbers[:, 0])

    def _thinned(self, text: str, values: Array) -> Term:
        kept = values[:: self._step]
        if self._step > 1:
            text = f"INDEX({text},SEQUENCE({len(kept)},1,1,{self._step}))"
        return numbers(text, kept)

    def _points(self, corner: Area, term: Term) -> Range:
        """A spill, with spare rows below it so that the charts show rows inserted in the data."""
        rows = len(self._y.numbers[:: self._step])
        area = corner.part(0, 0, rows + max(rows // 4, 25))
        self._draft.spill(corner.row, corner.column, term)
        return Range(area.reference, term.values, area)

    def _curve(self, fit: FitCall, corner: Area, x: Variable, plotted: Range) -> tuple[Series, ...]:
        steps = min(max(2 * plotted.values.shape[0], 100), 1000)
        low, high = np.nanmin(plotted.values.numbers), np.nanmax(plotted.values.numbers)
        least, most = (f"AGGREGATE({function},6,{plotted.text})" for function in (5, 4))
        share, shares = f"(SEQUENCE({steps + 1},1,0,1)/{steps})", np.arange(steps + 1) / steps
        if self._logarithmic:
            grid = numbers(f"{least}*({most}/{least})^{share}", low * (high / low) ** shares)
        else:
            grid = numbers(f"{least}+({most}-{least})*{share}", low + (high - low) * shares)
        self._draft.put(corner.row, corner.column, [[x.label, "Fit", "Lower", "Upper"]], HEADER)
        along = self._draft.spill(corner.row + 1, corner.column, grid)
        band = fit("FIT_PREDICT", along, option="interval=confidence")
        self._draft.spill(corner.row + 1, corner.column + 1, band)
        middle, lower, upper = (along.area.part(0, at, steps + 1) for at in (1, 2, 3))
        return (
            Series("Fit", along.area, middle, "line", ORANGE),
            Series("Confidence band", along.area, lower, "dashes", GREY),
            Series("Upper limit", along.area, upper, "dashes", GREY, in_legend=False),
        )
