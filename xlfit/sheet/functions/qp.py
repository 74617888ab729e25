"""QP_SOLVE, QP_REPORT and QP_FRONTIER."""

from typing import TYPE_CHECKING

from xlfit.core.errors import InputError
from xlfit.sheet.block import Block
from xlfit.sheet.options import Option, Options
from xlfit.sheet.qp.reading import Programme, read_market, read_programme, read_targets
from xlfit.sheet.registry import Example, Result, worksheet_function
from xlfit.sheet.values import CellError

if TYPE_CHECKING:
    from xlfit.core.qp import QPResult

_PROGRAMME = {
    "quadratic": "Q in ½x'Qx + R'x: a symmetric matrix, or one triangle with the other blank."
    " Omit it for a linear programme.",
    "linear": "R: the coefficient of each variable in the objective.",
    "a_ineq": "A in Ax ≤ b: a row per constraint and a column per variable. Negate a row for ≥.",
    "b_ineq": "b: the right-hand side of each row of a_ineq.",
    "a_eq": "The left-hand sides of the equalities: a row per constraint.",
    "b_eq": "The right-hand side of each row of a_eq.",
    "lower": "The least value of each variable, or one number for all. A blank is no bound.",
    "upper": "The greatest value of each variable, or one number for all. A blank is no bound.",
    "options": 'Such as "maximize=TRUE".',
}
_BOUNDS = ("lower", "upper")
_MAXIMIZE = Option("maximize", "flag", "TRUE maximises the objective.")
_PRODUCT_MIX = (None, [3, 5], [[1, 0], [0, 2], [3, 2]], [4, 12, 18], None, None, 0, None)


def _solve(programme: Programme, options: Options) -> "QPResult":
    from xlfit.core.qp import solve_qp

    return solve_qp(*programme.arrays, maximize=options.flag("maximize"))


@worksheet_function(
    arguments=_PROGRAMME,
    options=[_MAXIMIZE],
    unbounded=_BOUNDS,
    example=Example(([[2, 0], [0, 2]], [-2, -6], [[1, 1]], 3), [[0.5], [2.5]]),
)
def qp_solve(
    quadratic: Block | None,
    linear: Block | None,
    a_ineq: Block | None,
    b_ineq: Block | None,
    a_eq: Block | None,
    b_eq: Block | None,
    lower: Block | None,
    upper: Block | None,
    options: Options,
) -> Result:
    """The x that minimises ½x'Qx + R'x under linear constraints and bounds, as one column.

    Every answer is checked against the optimality conditions. An infeasible, unbounded or
    nonconvex problem is #NUM!. Variables may be negative unless `lower` says otherwise.
    """
    programme = read_programme(quadratic, linear, a_ineq, b_ineq, a_eq, b_eq, lower, upper)
    return _solve(programme, options).x


@worksheet_function(
    arguments=_PROGRAMME,
    options=[_MAXIMIZE],
    unbounded=_BOUNDS,
    labelled=True,
    example=Example(
        (*_PRODUCT_MIX, "maximize=TRUE"),
        [["Status", "Optimal"], ["Objective", 36.0], ["Unique", True]],
    ),
)
def qp_report(
    quadratic: Block | None,
    linear: Block | None,
    a_ineq: Block | None,
    b_ineq: Block | None,
    a_eq: Block | None,
    b_eq: Block | None,
    lower: Block | None,
    upper: Block | None,
    options: Options,
) -> Result:
    """A table for a quadratic or linear programme: the objective, x, and each constraint's slack,
    multiplier and shadow price.

    A shadow price is the change in the objective per unit rise in the constraint's limit, and is
    minus the multiplier. The table also gives the KKT residuals, and says whether x is unique.
    """
    from xlfit.sheet.qp.tables import report

    programme = read_programme(quadratic, linear, a_ineq, b_ineq, a_eq, b_eq, lower, upper)
    return report(_solve(programme, options), programme)


@worksheet_function(
    arguments={
        "covariance": "The covariance matrix of the returns, or one triangle with the other blank."
        " Headers name the assets.",
        "returns": "The expected return of each asset.",
        "targets": "The least return of each portfolio. Omit it for an evenly spaced frontier.",
        "lower": "The least weight of each asset, or one number for all. 0 if omitted; a blank"
        " cell in a range is no bound.",
        "upper": "The greatest weight of each asset, or one number for all.",
        "options": 'Such as "points=50".',
    },
    options=[Option("points", "whole", "How many portfolios, where there are no targets: 25.")],
    unbounded=_BOUNDS,
    labelled=True,
    example=Example(
        ([[0.09, 0], [0, 0.16]], [0.05, 0.1], None, None, None, "points=2"),
        [["Return", "Volatility", "w1", "w2"], [0.068, 0.24, 0.64, 0.36], [0.1, 0.4, 0.0, 1.0]],
    ),
)
def qp_frontier(
    covariance: Block,
    returns: Block,
    targets: Block | None,
    lower: Block | None,
    upper: Block | None,
    options: Options,
) -> Result:
    """The efficient frontier: a row per portfolio, with its return, its volatility and weights
    that sum to 1.

    With no targets, the rows run from the least variance to the highest return. A target that
    cannot be reached makes only its own row #NUM!.
    """
    from xlfit.core.qp import efficient_frontier
    from xlfit.sheet.qp.tables import frontier

    market = read_market(covariance, returns, lower, upper)
    wanted = read_targets(targets) if targets else []
    if wanted and options.number("points") is not None:
        raise InputError("Give either targets or the option points, not both.")
    found = efficient_frontier(
        market.covariance,
        market.returns,
        [target for target in wanted if not isinstance(target, CellError)] if wanted else None,
        0.0 if market.lower is None else market.lower,
        market.upper,
        points=options.whole("points", 25),
    )
    each = iter(found)
    rows = [target if isinstance(target, CellError) else next(each) for target in wanted]
    return frontier(rows or found, market.assets)
