"""Sheets that fit data: one model, the best of the named models, or a curve for each column.

Tables stand side by side with nothing beneath them, so a spill can grow when the user edits the
model or inserts rows of data. FIT_EACH also widens with the model, so it stands last.
"""

from dataclasses import replace

from xlfit.layout.charts import CHART_COLUMN, FitCall, FitCharts
from xlfit.layout.data import refer
from xlfit.layout.draft import Draft, Range, Term, call
from xlfit.layout.plan import Area, Sheet
from xlfit.layout.styles import (
    INPUT,
    LABEL,
    MARGIN,
    NOTE,
    RIGHT,
    number_format_for,
    width_for,
)
from xlfit.layout.table import looks_like_value
from xlfit.layout.variables import Variables
from xlfit.sheet.block import as_text, is_gap

_EDIT = "Edit the shaded cells or the data, and everything here follows."
_SETTINGS_ROW, _TABLE_ROW = 3, 8
# Where a wide table is the main result, the charts go under the settings, and their points lower.
_CHARTS_BELOW, _POINTS_BELOW = Area(9, 0), Area(43, 0)


def report(variables: Variables) -> Term:
    """FIT_REPORT, or FIT_EACH for several curves, as a sheet of these variables shows it."""
    return _report(variables, _settings(Draft(""), variables))


def plan_fit(variables: Variables, name: str = "Fit") -> Sheet:
    draft = Draft(name)
    draft.heading(variables.title, _EDIT)
    fit = _settings(draft, variables)
    _add_report(draft, variables, fit, _TABLE_ROW)
    corner = Area(_SETTINGS_ROW, draft.add_columns(CHART_COLUMN, MARGIN))
    charts = FitCharts(draft, variables)
    charts.draw(fit, Area(_SETTINGS_ROW, charts.add_columns()), corner, "Data and fit")
    return draft.finish()


def plan_best_fit(variables: Variables, name: str = "Best fit") -> Sheet:
    draft = Draft(name)
    draft.heading(variables.title, "The models are ranked by AICc, and the first is charted.")
    y, x = refer(variables.y), refer(variables.x)
    models = draft.setting(_SETTINGS_ROW, "Models", "")
    weights = _weights(draft, variables)
    options = draft.setting(_SETTINGS_ROW + 2, "Options", variables.request.options)
    ranking = call("FIT_COMPARE", y, x, models, weights, options).checked()
    charts = FitCharts(draft, variables)
    charts.add_columns()
    best = _add_table(draft, ranking).part(1, 0)
    fit = FitCall(y, x, best, weights, None, options)
    charts.draw(fit, _POINTS_BELOW, _CHARTS_BELOW, "Data and best fit")
    draft.add_columns(MARGIN)
    _add_report(draft, variables, fit, _SETTINGS_ROW)
    return draft.finish()


def plan_fit_each(variables: Variables, name: str = "Fit each") -> Sheet:
    draft = Draft(name)
    draft.heading(variables.title, _EDIT)
    fit = _settings(draft, variables)
    table = _report(variables, fit)
    draft.put(_TABLE_ROW - 1, 0, [["Chart column"]], LABEL)
    chosen = draft.put(_TABLE_ROW - 1, 1, [[1.0]], replace(INPUT, align="left"))
    first = replace(variables.y[0], label="Response")
    one = replace(fit, y=Term(f"INDEX({fit.y.text},0,{chosen.text})", refer([first]).values))
    charts = FitCharts(draft, replace(variables, y=(first,)))
    charts.add_columns()
    charts.draw(one, _POINTS_BELOW, _CHARTS_BELOW, "The chosen column, fitted alone")
    _add_table(draft, table)
    return draft.finish()


def _settings(draft: Draft, variables: Variables) -> FitCall:
    request = variables.request
    return FitCall(
        refer(variables.y),
        refer(variables.x),
        draft.setting(_SETTINGS_ROW, "Model", variables.model),
        _weights(draft, variables),
        draft.setting(_SETTINGS_ROW + 2, "Constraints", request.constraints),
        draft.setting(_SETTINGS_ROW + 3, "Options", request.options),
    )


def _weights(draft: Draft, variables: Variables) -> Term:
    if variables.weights is None:
        return draft.setting(_SETTINGS_ROW + 1, "Weights", variables.request.weights)
    draft.put(_SETTINGS_ROW + 1, 0, [["Weights"]], LABEL)
    draft.put(_SETTINGS_ROW + 1, 1, [[variables.weights.label]], NOTE)
    return refer([variables.weights])


def _report(variables: Variables, fit: FitCall) -> Term:
    """The ranges take in their headers, if there are any, so that the result is labelled."""
    name = "FIT_EACH" if variables.several_curves else "FIT_REPORT"
    weights = [variables.weights] if variables.weights else []
    headings = [v.heading for v in (*variables.x, *variables.y, *weights) if v.heading is not None]
    if not headings:
        return fit(name).checked()
    headed = replace(
        fit,
        y=refer(variables.y, with_header=True),
        x=refer(variables.x, with_header=True),
        weights=refer(weights, with_header=True) if weights else fit.weights,
    )
    could_be_data = any(looks_like_value(text) or is_gap(text) for text in headings)
    return headed(name, option="headers=TRUE" * could_be_data).checked()


def _add_report(draft: Draft, variables: Variables, fit: FitCall, row: int) -> None:
    column = draft.add_columns(24)
    # Text cannot flow over its neighbours inside a spill, so the equation and the notes wrap.
    draft.add_columns(32, style=replace(RIGHT, wrap=True))
    # The model may be edited, so only General is sure to show a parameter of any size.
    draft.add_columns(14, 14, 14, 14, style=RIGHT)
    draft.add_columns(10, MARGIN, style=replace(RIGHT, number_format="[<0.0001]0.0E+00;0.0000"))
    draft.table(row, column, _report(variables, fit))


def _add_table(draft: Draft, table: Term) -> Range:
    """A table on the right, with each column as wide as its texts."""
    texts: list[list[str]] = [[] for _ in range(table.values.shape[1])]
    for (_, column), value in table.values.others.items():
        texts[column].append(as_text(value))
    first = draft.add_columns(MARGIN, width_for(*texts[0])) + 1
    for at in range(1, len(texts) - 1):
        style = replace(RIGHT, number_format=number_format_for(table.values.numbers[:, at]))
        draft.add_columns(width_for(*texts[at]), style=style)
    # The last column is a status, which may be a long sentence.
    draft.add_columns(width_for(*texts[-1]), style=replace(RIGHT, wrap=True))
    return draft.table(_SETTINGS_ROW, first, table)
