"""The three reasons why a programme has no answer, each with its evidence as data."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from xlfit.core.errors import NoAnswerError

Kind = Literal["inequality", "equality", "lower", "upper"]


class Constraint(NamedTuple):
    kind: Kind
    position: int
    """The row of a_ineq or a_eq, or the variable, counted from 0."""


def listed(words: Sequence[str], longest: int = 140) -> str:
    """`a, b and c`, cut short with a count so that a message fits a cell."""
    kept = list(words[:longest])
    while len(kept) > 1 and len(", ".join(kept)) > longest:
        kept.pop()
    if len(kept) < len(words):
        kept.append(f"{len(words) - len(kept):,} more")
    return " and ".join(filter(None, (", ".join(kept[:-1]), kept[-1])))


def _in_words(conflict: Sequence[Constraint]) -> str:
    rows = [f"{kind} {i + 1}" for kind, i in conflict if kind in ("inequality", "equality")]
    bounds = [
        f"the {side} bound{'s' * (len(names) > 1)} of {listed(names, 14)}"
        for side in ("lower", "upper")
        if (names := [f"x{i + 1}" for kind, i in conflict if kind == side])
    ]
    room = 160 - len(", ".join(bounds))
    if len(", ".join(rows)) > room:
        rows = [listed(rows, room - 15)]
    return listed(rows + bounds, 200)


class InfeasibleError(NoAnswerError):
    """No x meets the constraints in `conflict` together."""

    def __init__(self, message: str, conflict: tuple[Constraint, ...] = ()) -> None:
        super().__init__(message)
        self.conflict = conflict

    @classmethod
    def among(cls, conflict: Sequence[Constraint]) -> "InfeasibleError":
        fault = "conflict; relax one of them" if len(conflict) > 1 else "can never hold; correct it"
        return cls(f"The problem is infeasible: {_in_words(conflict)} {fault}.", tuple(conflict))


class UnboundedError(NoAnswerError):
    """From any feasible x, the objective improves without end along `direction`."""

    def __init__(self, message: str, direction: tuple[float, ...] = ()) -> None:
        super().__init__(message)
        self.direction = direction

    @classmethod
    def along(cls, direction: Sequence[float]) -> "UnboundedError":
        moves = [
            f"x{index + 1} {'rises' if step > 0 else 'falls'}"
            for index, step in enumerate(direction)
            if step
        ]
        return cls(
            f"The problem is unbounded: the objective improves forever as {listed(moves)};"
            " add a bound or constraint.",
            tuple(direction),
        )


class NonconvexError(NoAnswerError):
    """The objective curves the wrong way along a direction that the equalities allow."""
