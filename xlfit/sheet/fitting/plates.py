"""The table of FIT_EACH: one model, and a row for each curve."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from xlfit.core.errors import InputError, XlfitError
from xlfit.core.fitting.inference.stacked import ordinary_figures
from xlfit.core.fitting.inference.summary import Summary, join_reasons
from xlfit.core.fitting.models import Model, resolve_model
from xlfit.core.fitting.result import Fit, Observations, Settings
from xlfit.core.fitting.solve import fit_each
from xlfit.sheet.block import Block, as_text
from xlfit.sheet.fitting.analysis import read_level, read_settings
from xlfit.sheet.fitting.cells import figure, parameter_columns, r2_label
from xlfit.sheet.fitting.observations import read_curves
from xlfit.sheet.options import Options
from xlfit.sheet.values import Cell, CellError, Grid, error_cell

_SEVERAL_X = re.compile(r"^\s*linear\s*$|(?<![a-z_])x([2-9]|[1-9]\d)", re.IGNORECASE)


def plate(
    known_ys: Block,
    known_xs: Block,
    model: Block,
    weights: Block | None,
    constraints: Block | None,
    options: Options,
) -> Grid:
    text, level = model.text(), read_level(options)
    curves = read_curves(known_ys, known_xs, weights, options, not _SEVERAL_X.search(text))
    datasets = [data for _, data in curves if isinstance(data, Observations)]
    # With no readable curve there is no count of x columns, and the first fault says most.
    if not datasets and isinstance(fault := curves[0][1], XlfitError):
        raise fault
    resolved = resolve_model(text, datasets[0].x.shape[1])
    outcomes = _fit_all(datasets, resolved, read_settings(constraints, options))
    names = resolved.names
    fits = [fit for fit in outcomes if isinstance(fit, Fit)]
    centred = all(fit.centred for fit in fits)
    table: Grid = [
        [
            "label",
            *names,
            *(f"{name} SE" for name in names),
            *(f"{name} {side}" for name in names for side in ("lower", "upper")),
            *(r2_label(centred), "n", "status"),
        ]
    ]
    remaining, rows = iter(outcomes), _rows(fits, level)
    for label, data in curves:
        outcome = next(remaining) if isinstance(data, Observations) else data
        if isinstance(outcome, Fit):
            table.append([label, *next(rows)])
        else:
            failed = error_cell(outcome)
            count: Cell = len(data.y) if isinstance(data, Observations) else failed
            table.append([label, *[failed] * (4 * len(names) + 1), count, failed.reason])
    return table


def _fit_all(
    datasets: list[Observations], model: Model, settings: Settings
) -> list[Fit | XlfitError]:
    outcomes = fit_each(datasets, model, settings)
    first = outcomes[0]
    # A fault that is the same for every curve lies in the call, such as a mistyped constraint.
    if isinstance(first, InputError) and all(str(each) == str(first) for each in outcomes):
        raise first
    fits = [fit for fit in outcomes if isinstance(fit, Fit)]
    chosen = next((fit.origin for fit in fits if fit.origin_chosen), None)
    if chosen is None or all(fit.origin == chosen for fit in fits):
        return outcomes
    # Parameters in one column are compared, so curves over the same x share an origin.
    lead = next(fit.data.x for fit in fits if fit.origin_chosen)
    low, high = lead.min(), lead.max()
    rows = [
        row
        for row, fit in enumerate(outcomes)
        if isinstance(fit, Fit)
        and fit.origin != chosen
        and fit.data.x.min() <= high
        and fit.data.x.max() >= low
    ]
    again = fit_each([datasets[row] for row in rows], model, replace(settings, origin=chosen))
    for row, fit in zip(rows, again, strict=True):
        if isinstance(fit, Fit):
            outcomes[row] = fit
    return outcomes


def _rows(fits: list[Fit], level: float) -> Iterator[list[Cell]]:
    """All that follows the label, for each fit."""
    ordinary = ordinary_figures(fits, level)
    for index, fit in enumerate(fits):
        figures, reasons = (ordinary[index], []) if index in ordinary else _figures(fit, level)
        status = join_reasons((*reasons, *fit.notes)) or "ok"
        if fit.origin:
            origin = f"origin={as_text(fit.origin)}"
            status = f"ok; {origin}" if status == "ok" else f"{origin}; {status}"
        yield [*figures, len(fit.data.y), status]


def _figures(fit: Fit, level: float) -> tuple[Sequence[Cell], list[str]]:
    """A fit's figures, and the reasons for those that are missing."""
    summary = Summary(fit)
    estimates, errors, lower, upper = parameter_columns(summary, level)
    limits = [cell for pair in zip(lower, upper, strict=True) for cell in pair]
    reasons = [cell.reason for cell in (*estimates, *errors) if isinstance(cell, CellError)]
    return [*estimates, *errors, *limits, figure(summary.r2)], reasons
