"""Choosing the methods: exact algebra where it reaches, and a search for the rest."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from decimal import localcontext
from itertools import combinations

import numpy as np

from xlfit.core.errors import UndefinedError
from xlfit.core.formula import ZERO
from xlfit.core.lagrange.budget import Budget, ExhaustedError
from xlfit.core.lagrange.classify import examine
from xlfit.core.lagrange.exact.faces import Faces
from xlfit.core.lagrange.exact.rational import RationalProblem
from xlfit.core.lagrange.findings import Finding, Findings
from xlfit.core.lagrange.numeric.conditions import Batch, Conditions
from xlfit.core.lagrange.numeric.homotopy import solve_by_homotopy
from xlfit.core.lagrange.numeric.newton import Newton
from xlfit.core.lagrange.numeric.polish import Polisher
from xlfit.core.lagrange.numeric.sampling import Sampler
from xlfit.core.lagrange.precise import CONTEXT
from xlfit.core.lagrange.problem import Face, Problem, read_problem
from xlfit.core.lagrange.result import CriticalPoints

_EXACT_WORK = 1_500_000
_HOMOTOPY_WORK = 2_000_000
_SAMPLING_WORK = 2_000_000
_SINGULAR_WORK = 600_000
_PROBING_WORK = 1_500_000
_MOST_SAMPLED_INEQUALITIES = 5


def critical_points(
    objective: str,
    constraints: str | Iterable[str] = (),
    variables: str | Iterable[str] | None = None,
    values: Mapping[str, float] | None = None,
) -> CriticalPoints:
    """Every real critical point of L = f + Σ λ(lhs − rhs), and every singular feasible point.

    `constraints` is text separated by `;`, or several texts. `variables` sets the order of the
    coordinates, and `values` names constants. Raises UndefinedError if there is no point.
    """
    with localcontext(CONTEXT), np.errstate(all="ignore"):
        problem = read_problem(objective, constraints, variables, values or {})
        findings = Findings(Budget(_PROBING_WORK))
        exhaustive = _search(problem, findings)
        points = findings.points()
    if not points:
        raise UndefinedError(_why_none(problem, exhaustive))
    texts = tuple(problem.texts[number] for number in problem.multiplied)
    search = "exhaustive" if exhaustive else "sampled"
    return CriticalPoints(problem.variables, texts, points, search)


def _search(problem: Problem, findings: Findings) -> bool:
    """Fill in the findings, and say whether they are all that there is."""
    faces = _solve_rational(problem, findings, objective=True)
    if faces == []:
        return True
    conditions = Conditions(problem)
    Sampler(conditions, False, findings, _SAMPLING_WORK).run(faces)
    faces = _solve_rational(problem, findings, objective=False)
    if faces is None or (faces := [face for face in faces if face]):
        Sampler(conditions, True, findings, _SINGULAR_WORK).run(faces)
    return False


def _solve_rational(problem: Problem, findings: Findings, objective: bool) -> list[Face] | None:
    """Add what algebra finds, and give the faces that are left, or None if they are too many.

    Without the `objective`, it finds singular points, for which only the constraints matter.
    """
    budget = Budget(_EXACT_WORK if objective else _SINGULAR_WORK)
    wanted = problem if objective else replace(problem, functions=(ZERO, *problem.functions[1:]))
    try:
        rational = RationalProblem(wanted, budget)
    except ExhaustedError:
        return _all_faces(problem)
    survey = Faces(rational, objective, budget).survey()
    for candidate in survey.candidates:
        if site := examine(problem, candidate):
            findings.add(Finding(site))
    for candidate in survey.turning:
        site = examine(problem, candidate)
        if site and (site.is_stationary or findings.kind(Finding(site)) != "saddle"):
            findings.add(Finding(site))
    budget = Budget(_HOMOTOPY_WORK if objective else 0)
    left = [
        f for f, count in survey.large.items() if not _track(rational, f, count, findings, budget)
    ]
    return survey.endless + left if survey.visited_all else _all_faces(problem)


def _track(
    rational: RationalProblem, face: Face, count: int | None, findings: Findings, budget: Budget
) -> bool:
    """Add what the homotopy finds on a face, and say whether it is all."""
    problem = rational.problem
    constraints = [rational.numerators[number] for number in face]
    if rational.roots or not budget.left or not all(constraints) or len(face) > problem.size:
        return False
    gradients = [rational.gradients[number] for number in (0, *face)]
    try:
        real, complete = solve_by_homotopy(constraints, gradients, count, budget)
        conditions = Conditions(problem)
        faces = np.tile(np.array(conditions.padded(face), np.intp), (len(real), 1))
        widths = np.tile(conditions.landmarks.finest, (len(real), 1))
        seeds = Batch(real, np.zeros(faces.shape), faces, widths)
        seeds = Newton(conditions, False, budget).with_multipliers(seeds, real)
        polisher = Polisher(conditions, False, Budget(_SAMPLING_WORK))
        for place in np.flatnonzero(conditions.is_feasible(seeds, 1e-6)):
            if solution := polisher.polish(seeds.take(slice(place, place + 1))):
                findings.add(Finding(solution.site))
            complete &= solution is not None
    except ExhaustedError:
        return False
    return complete


def _all_faces(problem: Problem) -> list[Face] | None:
    """None if they are too many to give each its share of starts."""
    if len(problem.inequalities) > _MOST_SAMPLED_INEQUALITIES:
        return None
    return [
        tuple(sorted(problem.equalities + extra))
        for count in range(max(problem.size - len(problem.equalities), 0) + 1)
        for extra in combinations(problem.inequalities, count)
    ]


def _why_none(problem: Problem, exhaustive: bool) -> str:
    finding = "There is no critical point" if exhaustive else "The search found no critical point"
    if len(problem.functions) == 1:
        return f"{finding}: the gradient of f is never zero; check the objective."
    return f"{finding}: the constraints cannot all hold, or f never levels off along them."
