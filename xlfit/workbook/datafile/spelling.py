"""How a file writes its values, where the user has said so."""

from dataclasses import dataclass
from typing import Literal

from xlfit.sheet.numerals import DecimalMark

DateOrder = Literal["dmy", "mdy", "ymd"]


@dataclass(frozen=True)
class Spelling:
    """None leaves it to the file, which is refused where it could be read in two ways."""

    decimal: DecimalMark | None = None
    dates: DateOrder | None = None
    encoding: str | None = None


class BadTextError(Exception):
    """One text of a column cannot be read. The column's reader knows the line that it is on."""

    def __init__(self, text: str, problem: str) -> None:
        super().__init__(text, problem)
        self.text, self.problem = text, problem
