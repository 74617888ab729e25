"""The table of FIT_REPORT. People look its values up by label, so the labels are fixed."""

from collections.abc import Iterator, Sequence

from xlfit.core.errors import NoAnswerError, UndefinedError
from xlfit.core.fitting.inference.summary import Summary, equation
from xlfit.core.fitting.result import Fit
from xlfit.sheet.block import as_text
from xlfit.sheet.fitting.analysis import Analysis, read_level
from xlfit.sheet.fitting.cells import figure, parameter_columns, pieces, r2_label
from xlfit.sheet.values import Cell, CellError, Grid, error_cell

_HEADER: list[Cell] = ["parameter", "estimate", "SE", "lower", "upper", "t", "p"]
_FIXED = CellError("#N/A", "This parameter is fixed, so there is nothing to test.")


def report(analysis: Analysis) -> Grid:
    fit, level = analysis.fit, read_level(analysis.options)
    columns = parameter_columns(analysis.summary, level)
    columns += _tests(analysis.summary, columns[1])
    parameters: Grid = [list(row) for row in zip(fit.names, *columns, strict=True)]
    statistics: Grid = [[label, value] for label, value in _statistics(analysis, level)]
    # A reason is not seen in an error cell, so each is given once in words.
    reasons = dict.fromkeys(
        cell.reason
        for row in parameters + statistics
        for cell in row
        if isinstance(cell, CellError) and cell is not _FIXED
    )
    undetermined = dict.fromkeys(fit.undetermined.values())
    notes = [*_conventions(analysis), *(text for text in reasons if text not in undetermined)]
    flagged = [*undetermined, *analysis.warnings()]
    texts: dict[str, Sequence[str]] = {
        "binding constraint": fit.binding,
        "note": notes,
        "warning": flagged,
    }
    remarks: Grid = [[label, text] for label, group in texts.items() for text in group]
    return [_HEADER, *parameters, [], *statistics, *_equation(fit), *remarks]


def _equation(fit: Fit) -> Grid:
    try:
        parts = pieces(equation(fit))
    except NoAnswerError as error:
        return [["equation", error_cell(error)]]
    return [["equation (continued)" if k else "equation", part] for k, part in enumerate(parts)]


def _tests(summary: Summary, errors: list[Cell]) -> list[list[Cell]]:
    columns: list[list[Cell]]
    try:
        columns = [part.tolist() for part in summary.t_tests()]
    except UndefinedError as error:
        return [[se if isinstance(se, CellError) else error_cell(error) for se in errors]] * 2
    return [
        [
            se if isinstance(se, CellError) else cell if se else _FIXED
            for cell, se in zip(column, errors, strict=True)
        ]
        for column in columns
    ]


def _statistics(analysis: Analysis, level: float) -> Iterator[tuple[str, Cell]]:
    fit, summary, sample = analysis.fit, analysis.summary, analysis.sample
    yield "model", fit.model
    yield r2_label(fit.centred), figure(summary.r2)
    yield f"adjusted {r2_label(fit.centred)}", figure(summary.adj_r2)
    yield "residual SD", figure(summary.residual_sd)
    yield "residual sum of squares", fit.rss
    yield "degrees of freedom", summary.df
    yield "F", figure(summary.f)
    yield "p of F", figure(summary.p)
    yield "AICc", figure(summary.aicc)
    yield "BIC", figure(summary.bic)
    yield "level", level
    yield "rows used", summary.n
    yield "rows skipped", sample.skipped
    if fit.data.known_variance:
        yield "chi-square", fit.rss
        yield "p of chi-square", figure(summary.chi_square_p)
    elif fit.data.weights is not None:
        yield "weights", sample.weight_rule or "range"
    if fit.loss != "squares":
        yield "loss", fit.loss
    if fit.origin:
        yield "origin", fit.origin
    several = len(sample.x_labels) > 1
    variables = (f"x{k + 1}" if several else "x" for k in range(len(sample.x_labels)))
    headers = zip(("y", *variables), (sample.y_label, *sample.x_labels), strict=True)
    yield from ((f"header of {variable}", header) for variable, header in headers if header)


def _conventions(analysis: Analysis) -> Iterator[str]:
    fit = analysis.fit
    if fit.origin_chosen and fit.origin:
        yield (
            "Raw x is unusable for this model, so the parameters are for (x − origin), with "
            f"origin={as_text(fit.origin)}. Predictions take raw x."
        )
    if not fit.centred:
        yield "With no constant, R² is uncentred: do not compare it with an ordinary R²."
    if fit.data.known_variance:
        yield "SEs come from sigma, not from the residuals, so t is a normal deviate (z)."
    if logarithmic := sorted(fit.log_limits.difference(fit.undetermined)):
        yield f"The limits of {', '.join(logarithmic)} are computed on the logarithm."
