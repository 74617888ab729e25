"""A model under its constraints, ready to be solved."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from xlfit.core.arrays import Array, Indices, Mask
from xlfit.core.errors import InputError
from xlfit.core.fitting.constrained import Bounds, parse_constraints
from xlfit.core.fitting.models import FormulaModel
from xlfit.core.fitting.named import NAMED_MODELS, Midpoint
from xlfit.core.fitting.nonlinear.kernel import Kernel, Ranges
from xlfit.core.fitting.nonlinear.structure import Structure, terms
from xlfit.core.fitting.result import Settings
from xlfit.core.formula import Name, shorten, substitute


@dataclass(frozen=True, eq=False)
class Problem:
    """Fixed parameters are numbers in the kernel's formula, so it has fewer than the model."""

    model: FormulaModel
    kernel: Kernel
    bounds: Bounds
    places: Indices
    """Where each of the kernel's parameters stands among the model's."""
    midpoint: Midpoint | None
    starts: Mapping[str, float]

    @property
    def log_limits(self) -> frozenset[str]:
        midpoint = self.midpoint
        return frozenset([midpoint.name] if midpoint and midpoint.scale == "dose" else [])

    def in_model(self, parameters: Array) -> Array:
        """For each curve, all of the model's parameters in its order, given the kernel's."""
        values = np.repeat(self.bounds.lower[None], len(parameters), axis=0)
        values[:, self.places] = parameters
        return values

    def binding(self, parameters: Array, held: Mask) -> tuple[str, ...]:
        bounds = self.bounds
        texts = (
            (bounds.lower_texts if value <= bounds.lower[at] else bounds.upper_texts)[at]
            for at, value in zip(self.places[held], parameters[held], strict=True)
            if bounds.lower[at] < bounds.upper[at]
            and not bounds.lower[at] < value < bounds.upper[at]
        )
        return tuple(dict.fromkeys(texts))

    def within(self, ranges: Ranges) -> "Problem":
        kernel = Kernel(self.kernel.structure, ranges) if ranges else self.kernel.unbounded
        return replace(self, kernel=kernel)


def pose(model: FormulaModel, settings: Settings) -> Problem:
    problem = _constrain(model, settings.constraints, settings.intercept)
    if not settings.starts:
        return problem
    spellings = {name.lower(): name for name in model.names}
    starts = {}
    for typed, value in settings.starts:
        if (name := spellings.get(typed.lower())) is None:
            raise InputError(
                f"There is no parameter {shorten(typed)} to start: "
                f"use one of {shorten(', '.join(model.names), 120)}."
            )
        if name in problem.kernel.names:
            lower, upper = problem.kernel.ranges.get(name, (value, value))
            starts[name] = min(max(value, lower), upper)
    return replace(problem, starts=starts)


@lru_cache(maxsize=256)
def _constrain(model: FormulaModel, constraints: tuple[str, ...], intercept: bool) -> Problem:
    if not intercept:
        constraints = (*constraints, f"{_constant(model)}=0")
    bounds = parse_constraints(constraints, model.names, len(model.variables)).as_bounds()
    ends = dict(
        zip(
            model.names, zip(bounds.lower.tolist(), bounds.upper.tolist(), strict=True), strict=True
        )
    )
    fixed = {name: lower for name, (lower, upper) in ends.items() if lower == upper}
    if len(fixed) == len(ends):
        # The solver needs one parameter, even if its bounds leave it no room.
        fixed.popitem()
    expression = substitute(model.expression, fixed) if fixed else model.expression
    structure = Structure(expression, model.variables)
    ranges = {name: ends[name] for name in structure.names if ends[name] != (-np.inf, np.inf)}
    places = np.array([model.names.index(name) for name in structure.names])
    midpoint = NAMED_MODELS[model.name].midpoint if model.name in NAMED_MODELS else None
    return Problem(model, Kernel(structure, ranges), bounds, places, midpoint, {})


def _constant(model: FormulaModel) -> str:
    for term, _ in terms(model.expression):
        if isinstance(term, Name) and term.name in model.names:
            return term.name
    raise InputError(
        "The model has no constant term for intercept=FALSE to fix: "
        "remove the option, or fix a parameter with a constraint."
    )
