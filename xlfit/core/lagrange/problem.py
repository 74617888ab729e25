"""A typed problem, checked, with its derivatives."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import NamedTuple

from xlfit.core import limits
from xlfit.core.errors import InputError
from xlfit.core.formula import (
    PI,
    ZERO,
    Binary,
    Expression,
    Name,
    Number,
    Unary,
    gradient,
    names,
    negate,
    parse_problem,
    rewrite,
    shorten,
    split_list,
    to_text,
    walk,
)
from xlfit.core.lagrange.precise import Evaluator

Face = tuple[int, ...]
"""The functions that are held at zero, by rising number: all equalities and some inequalities."""

_SIDES = {"=": 0, "<=": 1, "<": 1, ">=": -1, ">": -1}
_NAME = re.compile(r"[^\W\d]\w*")
# The parser's π has 40 digits, and SIN(π) must vanish to many more.
_EXACT_PI = Unary("acos", Number(-1))


class Candidate(NamedTuple):
    """A solution of the conditions on one face. It may yet break another constraint."""

    x: tuple[Decimal, ...]
    face: Face
    digits: int
    """A sum that cancels to this many places is zero here."""


@dataclass(frozen=True, eq=False)
class Problem:
    """Function 0 is the objective. Each other is a constraint's lhs − rhs."""

    variables: tuple[str, ...]
    functions: tuple[Expression, ...]
    texts: tuple[str, ...]
    sides: tuple[int, ...]
    """1 where the function may be negative, −1 where it may be positive, and else 0."""
    equalities: Face
    inequalities: tuple[int, ...]
    restrictions: tuple[int, ...]
    """The strict inequalities."""

    @property
    def size(self) -> int:
        return len(self.variables)

    def with_objective(self, objective: Expression) -> "Problem":
        return replace(self, functions=(objective, *self.functions[1:]))

    @cached_property
    def multiplied(self) -> tuple[int, ...]:
        return tuple(sorted(self.equalities + self.inequalities))

    @cached_property
    def gradients(self) -> tuple[tuple[Expression, ...], ...]:
        return tuple(gradient(function, self.variables) for function in self.functions)

    @cached_property
    def curvatures(self) -> dict[tuple[int, int, int], Expression]:
        """The Hessians' upper triangles, by row, column and function, without the zeros."""
        entries = {
            (row, column, number): entry
            for number in (0, *self.multiplied)
            for row, slope in enumerate(self.gradients[number])
            for column, entry in enumerate(gradient(slope, self.variables[row:]), row)
            if entry is not ZERO
        }
        return {key: entries[key] for key in sorted(entries)}

    @cached_property
    def table(self) -> list[Expression]:
        """Each function followed by its gradient, and then the `curvatures`."""
        rows = zip(self.functions, self.gradients, strict=True)
        return [entry for f, slopes in rows for entry in (f, *slopes)] + [*self.curvatures.values()]

    @cached_property
    def precise_values(self) -> Evaluator:
        return Evaluator(self.functions, self.variables)

    @cached_property
    def precise_table(self) -> Evaluator:
        return Evaluator(self.table, self.variables)


def read_problem(
    objective: str,
    constraints: str | Iterable[str],
    variables: str | Iterable[str],
    values: Mapping[str, float],
) -> Problem:
    texts = [item for text in _as_list(constraints) for item in split_list(text)]
    limits.LAGRANGE_CONSTRAINTS.check(len(texts))
    listed = [name for text in _as_list(variables) for name in re.findall(r"[^\s,;]+", text)]
    _check_names(listed, values)
    function, relations = parse_problem(objective, texts, [*listed, *values])
    limits.LAGRANGE_CONSTRAINTS.check(len(relations))
    known: dict[Expression, Expression] = {PI: _EXACT_PI, negate(PI): negate(_EXACT_PI)}
    known |= {Name(name): Number(float(value)) for name, value in values.items()}
    functions = tuple(
        rewrite(each, lambda node: known.get(node, node))
        for each in (function, *(relation.difference for relation in relations))
    )
    limits.LAGRANGE_OPERATIONS.check(len(walk(*functions)))
    operators = ["", *(relation.operator for relation in relations)]

    def having(*wanted: str) -> tuple[int, ...]:
        return tuple(number for number, operator in enumerate(operators) if operator in wanted)

    problem = Problem(
        _variables(names(*functions), listed),
        functions,
        (objective, *(relation.text for relation in relations)),
        tuple(_SIDES.get(operator, 0) for operator in operators),
        having("="),
        having("<=", ">="),
        having("<", ">"),
    )
    _check_constants(problem)
    return problem


def _as_list(texts: str | Iterable[str]) -> Iterable[str]:
    return [texts] if isinstance(texts, str) else texts


def _check_names(listed: Sequence[str], values: Mapping[str, float]) -> None:
    seen = set()
    for name in (*listed, *values):
        if not _NAME.fullmatch(name) or name.lower() in ("pi", "π"):
            raise InputError(
                f'"{shorten(name)}" cannot be a name: write variables as "r,h" and values as '
                '"V=1000; c=2", and leave out pi.'
            )
        if name.lower() in seen:
            raise InputError(
                f"{shorten(name)} is given twice among variables and values, where letter case "
                "does not matter; keep one, or rename it."
            )
        seen.add(name.lower())
    for name, value in values.items():
        if not (isinstance(value, Real) and math.isfinite(value)):
            raise InputError(f"The value of {shorten(name)} must be a finite number.")


def _variables(used: Sequence[str], listed: Sequence[str]) -> tuple[str, ...]:
    if not used:
        raise InputError("The problem has no variable; write it in names such as x and y.")
    if missing := [name for name in used if listed and name not in listed]:
        raise InputError(
            f"{shorten(missing[0])} is neither in variables nor in values; add it to one of them."
        )
    limits.LAGRANGE_VARIABLES.check(len(listed or used))
    return tuple(listed or sorted(used, key=_alphabetical))


def _alphabetical(name: str) -> tuple[str, int, str]:
    """x2 comes before x10."""
    stem = name.rstrip("0123456789")
    return stem.lower(), len(name), name


def _check_constants(problem: Problem) -> None:
    constants = problem.precise_values.constants
    for node, value in constants.items():
        if not value.is_finite():
            raise InputError(f"{shorten(to_text(node))} has no real value; change that part.")
    for node in walk(*problem.functions):
        if isinstance(node, Binary) and node.operator == "/" and constants.get(node.right) == 0:
            raise InputError(f"{shorten(to_text(node))} divides by zero; change that part.")
    for number in problem.multiplied:
        if problem.functions[number] in constants:
            text = problem.texts[number]
            raise InputError(f'The constraint "{shorten(text)}" has no variable; remove or fix it.')
