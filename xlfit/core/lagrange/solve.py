"""Choosing the methods: exact algebra where it reaches, then homotopy, then a sampled search."""

from collections.abc import Iterable, Mapping
from decimal import localcontext
from functools import cached_property
from itertools import combinations

import numpy as np

from xlfit.core.arrays import Array
from xlfit.core.errors import UndefinedError
from xlfit.core.formula import ZERO, Expression
from xlfit.core.lagrange.budget import Budget, ExhaustedError
from xlfit.core.lagrange.classify import Site, examine
from xlfit.core.lagrange.exact.faces import Faces
from xlfit.core.lagrange.exact.rational import RationalProblem
from xlfit.core.lagrange.findings import Finding, Findings
from xlfit.core.lagrange.numeric.conditions import Batch, Conditions
from xlfit.core.lagrange.numeric.homotopy import solve_by_homotopy
from xlfit.core.lagrange.numeric.logarithm import steep_logarithm
from xlfit.core.lagrange.numeric.newton import Newton
from xlfit.core.lagrange.numeric.polish import Polisher
from xlfit.core.lagrange.numeric.sampling import Sampler
from xlfit.core.lagrange.precise import CONTEXT
from xlfit.core.lagrange.problem import Candidate, Face, Problem, read_problem
from xlfit.core.lagrange.reasons import why_none
from xlfit.core.lagrange.result import CriticalPoints

_EXACT_WORK = 2_000_000
_HOMOTOPY_WORK = 2_000_000
_CONFIRMING_WORK = 1_500_000
_SAMPLING_WORK = 2_000_000
_LOGARITHM_WORK = 600_000
_SINGULAR_WORK = 600_000
_PROBING_WORK = 1_500_000
_MOST_SAMPLED_INEQUALITIES = 5
_LEFT_BY_ROUNDING = 1e-25


def critical_points(
    objective: str,
    constraints: str | Iterable[str] | None = None,
    variables: str | Iterable[str] | None = None,
    values: Mapping[str, float] | None = None,
) -> CriticalPoints:
    """Every real critical point of L = f + Σ λ(lhs − rhs), and every singular feasible point.

    `constraints` is text separated by `;`, or several texts. `variables` sets the order of the
    coordinates, and `values` names constants. Raises UndefinedError if there is no point.
    """
    with localcontext(CONTEXT), np.errstate(all="ignore"):
        problem = read_problem(objective, constraints or (), variables or (), values or {})
        solver = Solver(problem)
        exhaustive = solver.run()
        points = solver.findings.points()
        if not points:
            raise UndefinedError(why_none(problem, exhaustive))
    texts = tuple(problem.texts[number] for number in problem.multiplied)
    return CriticalPoints(
        problem.variables, texts, points, "exhaustive" if exhaustive else "sampled"
    )


class Solver:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self.findings = Findings(Budget(_PROBING_WORK))
        self._tracking, self._confirming = Budget(_HOMOTOPY_WORK), Budget(_CONFIRMING_WORK)

    @cached_property
    def _conditions(self) -> Conditions:
        return Conditions(self._problem)

    def run(self) -> bool:
        """Fill in the findings, and say whether they are all that there is."""
        faces = self._use_algebra(objective=True)
        if faces == []:
            return True
        self._sample(faces, False, _SAMPLING_WORK)
        if logarithm := steep_logarithm(self._problem):
            self._sample_logarithm(logarithm, faces)
        self._sample(self._use_algebra(objective=False), True, _SINGULAR_WORK)
        return False

    def _sample_logarithm(self, logarithm: Expression, faces: list[Face] | None) -> None:
        gentle = Solver(self._problem.with_objective(logarithm))
        gentle._sample(faces, False, _LOGARITHM_WORK)
        for finding in gentle.findings:
            point = Candidate(finding.site.x, finding.site.binding, finding.site.digits)
            site = examine(self._problem, point)
            if site and site.multipliers is not None and not finding.continuum:
                self.findings.add(Finding(site))

    def _sample(self, faces: list[Face] | None, singular: bool, work: float) -> None:
        # A face with more constraints than fit is part of one with fewer, and is found from it.
        fitting = [f for f in faces or () if singular <= len(f) <= self._conditions.width]
        if faces is None or fitting:
            Sampler(self._conditions, singular, self.findings, work).run(fitting or None)

    def _use_algebra(self, objective: bool) -> list[Face] | None:
        """Add what algebra finds, and give the faces that are left, or None if they are too many.

        Without the `objective` it finds singular points, for which only the constraints matter.
        """
        problem, findings = self._problem, self.findings
        budget = Budget(_EXACT_WORK if objective else _SINGULAR_WORK)
        try:
            rational = RationalProblem(
                problem if objective else problem.with_objective(ZERO), budget
            )
        except ExhaustedError:
            return self._all_faces()
        survey = Faces(rational, objective, budget).survey()
        for candidate in survey.candidates:
            if site := examine(problem, candidate):
                findings.add(
                    Finding(self._unrounded(site, candidate) if rational.rounded else site)
                )
        for candidate in survey.turning:
            if site := examine(problem, candidate):
                finding = Finding(site, crowded=True)
                if site.is_stationary or findings.kind(finding) != "saddle":
                    findings.add(finding)
        large = survey.large.items()
        left = [f for f, count in large if not (objective and self._track(rational, f, count))]
        return survey.endless + left if survey.visited_all else self._all_faces()

    def _unrounded(self, site: Site, candidate: Candidate) -> Site:
        """Rounding a constant can leave 1e-40 where 0 belongs, which the true constants undo."""
        x = np.array([site.x], float)
        if ((x != 0) & (np.abs(x) < _LEFT_BY_ROUNDING * max(1, np.abs(x).max()))).any():
            return next(iter(self._confirm(x, candidate.face)), None) or site
        return site

    def _track(self, rational: RationalProblem, face: Face, count: int | None) -> bool:
        """Add what the homotopy finds on a face, and say whether it is all."""
        constraints = [rational.numerators[number] for number in face]
        if rational.roots or not all(constraints) or len(face) > self._problem.size:
            return False
        gradients = [rational.gradients[number] for number in (0, *face)]
        try:
            real, complete = solve_by_homotopy(constraints, gradients, count, self._tracking)
        except ExhaustedError:
            return False
        sites = self._confirm(real, face)
        for site in filter(None, sites):
            self.findings.add(Finding(site))
        return complete and all(sites)

    def _confirm(self, x: Array, face: Face) -> list[Site | None]:
        """The site beside each point that is not plainly infeasible, or None where that fails."""
        conditions = self._conditions
        if len(face) > conditions.width:
            return [None]
        faces = np.tile(np.array(conditions.padded(face), np.intp), (len(x), 1))
        widths = np.tile(conditions.landmarks.finest, (len(x), 1))
        points = Batch(x, np.zeros(faces.shape), faces, widths)
        points = Newton(conditions, False, self._confirming).with_multipliers(points, x)
        polisher = Polisher(conditions, False, self._confirming)
        sites: list[Site | None] = []
        try:
            for place in np.flatnonzero(~conditions.is_infeasible(points, 1e-6)):
                solution = polisher.polish(points.take(slice(place, place + 1)))
                sites.append(solution.site if solution else None)
        except ExhaustedError:
            sites.append(None)
        return sites

    def _all_faces(self) -> list[Face] | None:
        """None if they are too many to give each its share of starts."""
        problem = self._problem
        if len(problem.inequalities) > _MOST_SAMPLED_INEQUALITIES:
            return None
        return [
            tuple(sorted(problem.equalities + extra))
            for count in range(max(problem.size - len(problem.equalities), 0) + 1)
            for extra in combinations(problem.inequalities, count)
        ]
