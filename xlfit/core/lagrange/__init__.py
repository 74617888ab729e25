"""Every critical point of a function on a set of constraints, with its kind."""

from xlfit.core.lagrange.result import CriticalPoint, CriticalPoints, Kind, Search
from xlfit.core.lagrange.solve import critical_points

__all__ = ["CriticalPoint", "CriticalPoints", "Kind", "Search", "critical_points"]
