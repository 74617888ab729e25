"""Why a problem has no critical point."""

from dataclasses import replace
from functools import reduce

from xlfit.core.formula import Name, Number, add, power, subtract
from xlfit.core.lagrange.budget import Budget, ExhaustedError
from xlfit.core.lagrange.classify import examine
from xlfit.core.lagrange.exact.faces import Faces
from xlfit.core.lagrange.exact.rational import RationalProblem
from xlfit.core.lagrange.problem import Problem

_WORK = 200_000
_NEVER_LEVEL = "f never levels off"


def why_none(problem: Problem, exhaustive: bool) -> str:
    finding = "There is no critical point" if exhaustive else "The search found no critical point"
    if len(problem.functions) == 1:
        return f"{finding}: {_NEVER_LEVEL} where it has a gradient; check the objective."
    match _is_feasible(problem) if problem.multiplied else True:
        case True:
            return f"{finding}: {_NEVER_LEVEL} within the constraints; add a bound with <= or >=."
        case False:
            return (
                "There is no critical point, since the constraints are infeasible: no real point "
                "meets them all; check their signs and constants."
            )
    return (
        f"{finding}: either the constraints cannot all hold, or {_NEVER_LEVEL} within them; "
        "check their signs and constants."
    )


def _is_feasible(problem: Problem) -> bool | None:
    """A closed set that is not empty has a point nearest to any other. None if it is unknown."""
    squares = (
        power(subtract(Name(name), Number((7 * place * place + 3) / 8)), Number(2))
        for place, name in enumerate(problem.variables, 1)
    )
    nearest = replace(problem, functions=(reduce(add, squares), *problem.functions[1:]))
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
