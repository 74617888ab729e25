"""What the engine is known to get wrong: each such call is rewritten, or refused."""

from collections.abc import Callable

from xlfit.workbook.recalc.book import Book
from xlfit.workbook.recalc.syntax import (
    Call,
    Expression,
    Node,
    Reference,
    Token,
    UnsupportedFormulaError,
    compose,
    only,
    rewrite,
)

_OUTSIDE = frozenset(
    {
        "COPILOT", "CUBEKPIMEMBER", "CUBEMEMBER", "CUBEMEMBERPROPERTY", "CUBERANKEDMEMBER",
        "CUBESET", "CUBESETCOUNT", "CUBEVALUE", "DETECTLANGUAGE", "GETPIVOTDATA", "IMAGE", "INFO",
        "PHONETIC", "PY", "RTD", "STOCKHISTORY", "TRANSLATE", "WEBSERVICE",
    }
)  # fmt: skip
_CELL_FACTS = frozenset({'"address"', '"col"', '"contents"', '"row"', '"type"'})
_ONE: Expression = (Token("number", "1"),)


def work_around(expression: Expression, book: Book) -> Expression:
    def change(call: Call) -> Node:
        if call.function in _OUTSIDE:
            raise UnsupportedFormulaError(f"calls {call.function}, which only Excel can compute")
        if call.function == "SHEETS" and not call.arguments:
            # The engine's copy has sheets of our own.
            return Token("number", str(len(book.sheets)))
        return _REWRITES[call.function](call) if call.function in _REWRITES else call

    return rewrite(expression, change)


def _sequence(call: Call) -> Node:
    """An omitted argument is 1."""
    return Call(call.name, tuple(argument or _ONE for argument in call.arguments))


def _cell(call: Call) -> Node:
    match call.arguments:
        case ((Token(text=fact),), _) if fact.lower() in _CELL_FACTS:
            return call
    raise UnsupportedFormulaError("asks CELL about formats or the file, which only Excel knows")


def _conditional_sum(call: Call) -> Node:
    """The range that is summed takes the shape of the one that is tested, so say which it is."""
    if len(call.arguments) != 3:
        return call
    tested, criterion, summed = call.arguments
    first, second = only(tested), only(summed)
    if not (isinstance(first, Reference) and isinstance(second, Reference)):
        return call
    if first.area(0).shape == second.area(0).shape:
        return call
    resized = compose(
        "OFFSET(summed,0,0,ROWS(tested),COLUMNS(tested))", summed=summed, tested=tested
    )
    return Call(call.name, (tested, criterion, (resized,)))


_REWRITES: dict[str, Callable[[Call], Node]] = {
    "AVERAGEIF": _conditional_sum,
    "CELL": _cell,
    "SEQUENCE": _sequence,
    "SUMIF": _conditional_sum,
}
