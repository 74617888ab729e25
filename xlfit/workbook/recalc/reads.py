"""Which cells a formula reads.

Most references are written out. Where OFFSET, INDIRECT or `A1:INDEX(…)` computes one, a probe
finds it: a second formula, which gives the reference's place once the workbook is computed.
"""

from collections.abc import Iterator

from xlfit.sheet.values import Cell
from xlfit.workbook.recalc.address import Area, pack
from xlfit.workbook.recalc.book import Book
from xlfit.workbook.recalc.calls import Lifted, Range, Source, ranges_of
from xlfit.workbook.recalc.quirks import for_engine
from xlfit.workbook.recalc.syntax import (
    SPAN,
    Call,
    Expression,
    Node,
    Reference,
    UnsupportedFormulaError,
    compose,
    only,
    show,
)

# The place of their first argument matters to these functions, but not its values.
_PLACE_ONLY = frozenset(
    {"AREAS", "COLUMN", "COLUMNS", "ISFORMULA", "ISREF", "OFFSET", "ROW", "ROWS", "SHEET", "SHEETS"}
)
# Functions that compute a reference, and which of their arguments must be single values.
_COMPUTE_REFERENCES = {"INDIRECT": slice(None), "OFFSET": slice(1, None), SPAN: slice(0)}
_PROBE = (
    'IF(IFERROR(sizes>1,FALSE),TRUE,LET(_xlpm.at,target,TEXTJOIN(" ",TRUE,'
    "SHEET(_xlpm.at)-1,ROW(INDEX(_xlpm.at,1,1))-1,COLUMN(INDEX(_xlpm.at,1,1))-1,"
    "ROWS(_xlpm.at),COLUMNS(_xlpm.at))))"
)


def written_ranges(expression: Expression, book: Book, key: int) -> Iterator[Range]:
    for node, is_read in _operands(expression):
        if is_read and isinstance(node, Reference):
            yield from ranges_of(node, book, key)


def probes(lifted: Lifted) -> Iterator[Source | None]:
    """One for each computed reference, or None where that depends on a LAMBDA's parameter."""
    for piece in lifted.pieces:
        for node, is_read in _operands(piece):
            if isinstance(node, Call) and node.function in _COMPUTE_REFERENCES:
                singles = filter(None, node.arguments[_COMPUTE_REFERENCES[node.function]])
                sizes = [(compose("ROWS(one)*COLUMNS(one)", one=one),) for one in singles]
                largest = Call("MAX", ((compose("1"),), *sizes))
                target = node if is_read or node.name == SPAN else compose("#N/A")
                probe = compose(_PROBE, sizes=(largest,), target=(target,))
                alone = lifted.standing_alone((probe,))
                yield Source(for_engine(alone), lifted.origin) if alone else None


def probed_area(answer: Cell | None) -> Area | None:
    """None if the reference is an error."""
    if answer is True:
        raise UnsupportedFormulaError("gives OFFSET or INDIRECT an array, which the engine lacks")
    if not isinstance(answer, str):
        return None
    sheet, row, column, rows, columns = map(int, answer.split())
    return Area.at(pack(sheet, row, column), (rows, columns))


def _operands(expression: Expression, is_read: bool = True) -> Iterator[tuple[Node, bool]]:
    """Every node, and whether the values that it refers to are used."""
    for node in expression:
        yield node, is_read
        if isinstance(node, Call):
            for index, argument in enumerate(node.arguments):
                is_place = _is_place(node, index) and only(argument) is not None
                yield from _operands(argument, not is_place)


def _is_place(call: Call, index: int) -> bool:
    if call.function == "CELL":
        return show(call.arguments[0]).lower() in ('"address"', '"col"', '"row"')
    return call.function in _PLACE_ONLY and index == 0
