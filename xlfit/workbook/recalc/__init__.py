"""Recalculating a workbook with no Excel. docs/methods/recalc.md gives the design."""

from xlfit.workbook.recalc.api import recalculate
from xlfit.workbook.recalc.result import (
    FailedCall,
    FormulaResult,
    Recalculation,
    StaleCell,
    UnsupportedCell,
    UnsupportedError,
)

__all__ = [
    "FailedCall",
    "FormulaResult",
    "Recalculation",
    "StaleCell",
    "UnsupportedCell",
    "UnsupportedError",
    "recalculate",
]
