"""The ways in for typed text: a formula, a constraint, or a whole problem."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, cast

from xlfit.core import limits
from xlfit.core.formula.algebra import subtract
from xlfit.core.formula.grammar import CurveValue, Parser
from xlfit.core.formula.naming import resolve_names
from xlfit.core.formula.tokens import error_at
from xlfit.core.formula.tree import ZERO, Expression

Comparison = Literal["=", "<=", ">=", "<", ">"]

_MODEL_HEAD = re.compile(r"\s*(?:y|[fy]\s*\([\w\s,;]*\))?\s*=", re.IGNORECASE)
_OBJECTIVE_HEAD = re.compile(r"\s*(?:f\s*(?:\([\w\s,;]*\)\s*)?)?=", re.IGNORECASE)


@dataclass(frozen=True)
class Relation:
    left: Expression
    operator: Comparison
    right: Expression
    text: str
    """As typed. The links of a chain such as 0<=k<=1 share it."""
    curve_values: tuple[tuple[str, CurveValue], ...] = ()
    """What each name that stands for an f(…) means."""

    @property
    def difference(self) -> Expression:
        """left − right."""
        return subtract(self.left, self.right)


def parse(text: str, known: Collection[str] = (), *, model: bool = False) -> Expression:
    """One formula. A name that matches one of `known`, in any case, takes that spelling.

    For a model, `known` holds its variables, and a leading `y=` is allowed.
    """
    tree = _expression(text, known if model else (), _MODEL_HEAD if model else _OBJECTIVE_HEAD)
    return resolve_names([tree], known, model)[0]


def parse_relation(
    text: str, known: Collection[str] = (), *, curve_columns: int = 0
) -> tuple[Relation, ...]:
    """One constraint, as a relation for each link of its chain.

    With `curve_columns` it is a constraint on a fit, which may hold f(…), f'(…) and f''(…), and
    must hold a comparison. Otherwise, text with no comparison means `=0`.
    """
    parser, sides, comparisons = _chain(text, curve_columns)
    sides = resolve_names(sides, [*known, *parser.curve_values], model=False)
    return _relations(parser, sides, comparisons)


def parse_problem(
    objective: str, constraints: Sequence[str], known: Collection[str] = ()
) -> tuple[Expression, tuple[Relation, ...]]:
    """An objective and its constraints, whose names (and `e`) are settled together.

    `known` holds the variables that were listed and the named constants.
    """
    trees = [_expression(objective, (), _OBJECTIVE_HEAD)]
    chains = [_chain(text, 0) for text in constraints]
    trees += [side for _, sides, _ in chains for side in sides]
    resolved = iter(resolve_names(trees, known, model=False))
    function = next(resolved)
    relations: list[Relation] = []
    for parser, sides, comparisons in chains:
        relations += _relations(parser, [next(resolved) for _ in sides], comparisons)
    return function, tuple(relations)


def _expression(text: str, model_variables: Collection[str], head: re.Pattern[str]) -> Expression:
    limits.FORMULA_LENGTH.check(len(text))
    skipped = head.match(text)
    return Parser(text, model_variables).expression(skipped.end() if skipped else 0)


def _chain(text: str, curve_columns: int) -> tuple[Parser, list[Expression], list[str]]:
    limits.FORMULA_LENGTH.check(len(text))
    parser = Parser(text, curve_columns=curve_columns)
    sides, comparisons = parser.chain()
    if comparisons:
        return parser, sides, comparisons
    if curve_columns:
        raise error_at(text, len(text), "expected =, <= or >= but found the end")
    return parser, [*sides, ZERO], ["="]


def _relations(
    parser: Parser, sides: list[Expression], comparisons: list[str]
) -> tuple[Relation, ...]:
    text, curve_values = parser.text.strip(), tuple(parser.curve_values.items())
    return tuple(
        Relation(left, cast(Comparison, comparison), right, text, curve_values)
        for left, comparison, right in zip(sides, comparisons, sides[1:], strict=False)
    )
