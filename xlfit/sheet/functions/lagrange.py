"""LAGRANGE_CRIT."""

from xlfit.core.errors import InputError
from xlfit.sheet.block import Block
from xlfit.sheet.options import Option, Options, number_value, read_pairs
from xlfit.sheet.registry import Example, Result, worksheet_function
from xlfit.sheet.values import Cell, CellError

_NO_MULTIPLIER = CellError(
    "#N/A", "The constraints' gradients are dependent here, so there is no unique multiplier."
)


@worksheet_function(
    arguments={
        "objective": 'The function f, as text such as "x^2+y^2".',
        "constraints": 'Text such as "x*y=4; x>0", or a range of texts. <= and >= may bind, '
        "while < and > only restrict the domain.",
        "variables": 'The order of the columns, as "r,h" or a range. Alphabetical by default.',
        "values": 'Named constants, as "V=1000; c=2" or a range of names beside values.',
        "options": 'Such as "header=FALSE".',
    },
    options=[Option("header", "flag", "FALSE leaves out the header row.")],
    labelled=True,
    example=Example(
        ("x*y", "x+y=10"),
        [
            ["x", "y", "f", "lambda1", "kind", "note", "search"],
            [5.0, 5.0, 25.0, -5.0, "max", "highest", "exhaustive"],
        ],
    ),
)
def lagrange_crit(
    objective: Block,
    constraints: Block | None,
    variables: Block | None,
    values: Block | None,
    options: Options,
) -> Result:
    """Every critical point of a function under constraints, with its multipliers and its kind.
    No starting guess is needed.

    There is a row for each point, by rising f. The multipliers are those of
    L = f + Σ λ(lhs − rhs), so a shadow price is −λ.

    `kind` is `min`, `max`, `saddle`, `isolated` or `undecided`. `note` holds any of `singular`
    (the multipliers are #N/A), `continuum` (the row stands for a curve or surface of points),
    `lowest` and `highest`. `search` is `exhaustive` when no point can be missing, and otherwise
    `sampled`.
    """
    from xlfit.core.lagrange import critical_points

    found = critical_points(
        objective.text(),
        constraints.texts() if constraints else (),
        variables.texts() if variables else None,
        _read_values(values) if values else None,
    )
    count = len(found.constraints)
    lambdas = [f"lambda{number}" for number in range(1, count + 1)]
    rows: list[list[Cell]] = []
    if options.flag("header", default=True):
        rows.append([*found.variables, "f", *lambdas, "kind", "note", "search"])
    for point in found:
        multipliers = [_NO_MULTIPLIER] * count if point.multipliers is None else point.multipliers
        note = ", ".join(point.notes)
        rows.append([*point.x, point.f, *multipliers, point.kind, note, found.search])
    return rows


def _read_values(block: Block) -> dict[str, float]:
    values: dict[str, float] = {}
    for name, cell in read_pairs(block):
        number = number_value(name, cell)
        if values.setdefault(name, number) != number:
            raise InputError(f"{name[:40]} is given two different values; keep one.")
    return values
