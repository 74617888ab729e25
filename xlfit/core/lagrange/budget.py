"""Work is counted, never timed, so that a result does not depend on the machine."""


class ExhaustedError(Exception):
    """A method cannot finish within its budget, so a cheaper one must take over."""


class Budget:
    """Units of work. Each stage charges roughly what a laptop does in a microsecond."""

    def __init__(self, units: float) -> None:
        self.left = units

    def spend(self, units: float) -> None:
        """Pay before the work is done. What cannot be afforded is not charged."""
        if not self.affords(units):
            raise ExhaustedError

    def affords(self, units: float) -> bool:
        """Pay if there is enough left, and say whether there was."""
        if units > self.left:
            return False
        self.left -= units
        return True
