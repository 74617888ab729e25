"""Why a problem has no critical point."""

from functools import reduce

from xlfit.core.formula import Binary, Expression, Name, Number, Unary, add, power, subtract, walk
from xlfit.core.lagrange.budget import Budget, ExhaustedError
from xlfit.core.lagrange.classify import examine
from xlfit.core.lagrange.exact.faces import Faces
from xlfit.core.lagrange.exact.rational import RationalProblem
from xlfit.core.lagrange.problem import Problem

_WORK = 200_000
_CORNERED = ("abs", "sqrt", "asin", "acos", "acosh")
_NEVER_LEVEL = "f never levels off"


def why_none(problem: Problem, exhaustive: bool) -> str:
    finding = "There is no critical point" if exhaustive else "The search found no critical point"
    feasible = len(problem.functions) == 1 or _is_feasible(problem)
    if feasible is False:
        return (
            "There is no critical point, since the constraints are infeasible: no real point "
            "meets them all; check their signs and constants."
        )
    if any(_can_have_corner(node, problem) for node in walk(*problem.functions)):
        return (
            f"{finding}, but an optimum may lie where there is no gradient, as for ABS or a root "
            "at 0; square a distance, or write a corner as constraints."
        )
    if len(problem.functions) == 1:
        return f"{finding}: {_NEVER_LEVEL} where it has a gradient; check the objective."
    if feasible:
        return f"{finding}: {_NEVER_LEVEL} within the constraints; add a bound with <= or >=."
    return (
        f"{finding}: either the constraints cannot all hold, or {_NEVER_LEVEL} within them; "
        "check their signs and constants."
    )


def _can_have_corner(node: Expression, problem: Problem) -> bool:
    constants = problem.precise_values.constants
    if isinstance(node, Binary) and node.operator == "^":
        return node not in constants and 0 < constants.get(node.right, 0) < 1
    return isinstance(node, Unary) and node not in constants and node.function in _CORNERED


def _is_feasible(problem: Problem) -> bool | None:
    """A closed set that is not empty has a point nearest to any other. None if it is unknown."""
    squares = (
        power(subtract(Name(name), Number((7 * place * place + 3) / 8)), Number(2))
        for place, name in enumerate(problem.variables, 1)
    )
    nearest = problem.with_objective(reduce(add, squares))
    budget = Budget(_WORK)
    try:
        rational = RationalProblem(nearest, budget)
    except ExhaustedError:
        return None
    survey = Faces(rational, True, budget).survey()
    if any(examine(nearest, candidate) for candidate in survey.candidates):
        return True
    settled = survey.visited_all and not (survey.large or survey.endless)
    return False if settled and not (rational.poles or problem.restrictions) else None
