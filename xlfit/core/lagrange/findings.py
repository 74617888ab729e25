"""The points found so far, each once, and the rows that they become."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

from xlfit.core.lagrange.budget import Budget
from xlfit.core.lagrange.classify import Site
from xlfit.core.lagrange.precise import NOUGHT
from xlfit.core.lagrange.result import CriticalPoint, Kind


@dataclass(eq=False)
class Finding:
    site: Site
    continuum: bool = False
    stands_for_piece: bool = False
    """It was picked to represent its continuum, and is not a special point of it."""
    crowded: bool = False
    """It lies on a curve or surface of singular points."""
    kind: Kind | None = None
    """None until it is needed."""


class Findings:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._all: list[Finding] = []

    def add(self, finding: Finding) -> None:
        """Unless the point is there already."""
        for other in self.at_level(finding.site):
            if finding.site.is_at(other.site):
                other.continuum |= finding.continuum
                other.crowded |= finding.crowded
                return
        self._all.insert(bisect_left(self._all, finding.site.f, key=_level), finding)

    def remove(self, finding: Finding) -> None:
        self._all.remove(finding)

    def __iter__(self) -> Iterator[Finding]:
        return iter(self._all)

    def at_level(self, site: Site) -> list[Finding]:
        """Those with the same f, to the digits that the least sure point has."""
        margin = abs(site.f).scaleb(-6)
        start = bisect_left(self._all, site.f - margin, key=_level)
        return self._all[start : bisect_right(self._all, site.f + margin, key=_level)]

    def kind(self, finding: Finding) -> Kind:
        if finding.kind is None:
            finding.kind = finding.site.kind(finding.continuum, finding.crowded, self._budget)
        return finding.kind

    def points(self) -> tuple[CriticalPoint, ...]:
        """By rising f. Values of f that are one to the sites' digits are one in the result."""
        level, levels = NOUGHT, []
        previous: Site | None = None
        for finding in self._all:
            if previous is None or not finding.site.is_level_with(previous):
                level, previous = finding.site.f, finding.site
            levels.append(level)
        points = [self._point(f, level) for f, level in zip(self._all, levels, strict=True)]
        pairs = list(zip(levels, points, strict=True))
        lowest = min((level for level, point in pairs if point.kind == "min"), default=None)
        highest = max((level for level, point in pairs if point.kind == "max"), default=None)
        return tuple(
            replace(
                point,
                lowest=point.kind == "min" and level == lowest,
                highest=point.kind == "max" and level == highest,
            )
            for level, point in sorted(pairs, key=lambda pair: (pair[0], pair[1].x))
        )

    def _point(self, finding: Finding, level: Decimal) -> CriticalPoint:
        site, multipliers = finding.site, None
        if site.multipliers is not None:
            values = (site.multipliers.get(number, NOUGHT) for number in site.problem.multiplied)
            multipliers = tuple(float(value) + 0.0 for value in values)
        x = tuple(float(value) + 0.0 for value in site.x)
        kind = self.kind(finding)
        return CriticalPoint(x, float(level) + 0.0, multipliers, kind, finding.continuum)


def _level(finding: Finding) -> Decimal:
    return finding.site.f
