"""The three reasons why a programme has no answer, each with its evidence as data."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from xlfit.core.errors import NoAnswerError

Kind = Literal["inequality", "equality", "lower", "upper"]

_LONGEST_LIST = 150


class Constraint(NamedTuple):
    kind: Kind
    position: int
    """The row of a_ineq or a_eq, or the variable, counted from 0."""

    def __str__(self) -> str:
        if self.kind in ("lower", "upper"):
            return f"the {self.kind} bound of x{self.position + 1}"
        return f"{self.kind} {self.position + 1}"


def listed(items: Sequence[object]) -> str:
    """`a, b and c`, cut short with a count so that a message fits a cell."""
    words = [str(item) for item in items[:_LONGEST_LIST]]
    while len(words) > 1 and len(", ".join(words)) > _LONGEST_LIST:
        words.pop()
    if len(words) < len(items):
        words.append(f"{len(items) - len(words):,} more")
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))


class InfeasibleError(NoAnswerError):
    """No x meets the constraints in `conflict` together."""

    def __init__(self, message: str, conflict: tuple[Constraint, ...] = ()) -> None:
        super().__init__(message)
        self.conflict = conflict

    @classmethod
    def among(cls, conflict: Sequence[Constraint]) -> "InfeasibleError":
        fault = "conflict; relax one of them" if len(conflict) > 1 else "can never hold; correct it"
        return cls(f"The problem is infeasible: {listed(conflict)} {fault}.", tuple(conflict))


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
