"""Implicit intersection in formulas that are not arrays.

In such a formula, Excel cuts a range that stands where one value belongs down to the cell in the
formula's own row or column, and shows that as `@`. It never cuts an array. The engine cuts both,
and so gets `SUM(COUNTIF(A:A,{1,2}))` and `INDEX(LINEST(y,x^{1,2}),1)` wrong. Where a formula
holds an array, we ask the engine where it would cut, keep the cuts of ranges as calls of SINGLE,
and have the rest computed as an array formula of one cell.
"""

from collections.abc import Iterator

from xlfit.workbook.recalc.formula.syntax import (
    GROUP,
    NAMED,
    SPAN,
    Call,
    Expression,
    Node,
    Reference,
    Token,
    UnsupportedFormulaError,
    is_token,
    only,
    parse,
    show,
    walk,
)

_MAKE_ARRAYS = frozenset(
    {
        "BYCOL", "BYROW", "CHOOSECOLS", "CHOOSEROWS", "DROP", "EXPAND", "FILTER", "FREQUENCY",
        "GROUPBY", "GROWTH", "HSTACK", "LINEST", "LOGEST", "MAKEARRAY", "MAP", "MINVERSE", "MMULT",
        "MODE.MULT", "MUNIT", "PIVOTBY", "RANDARRAY", "REDUCE", "SCAN", "SEQUENCE", "SORT",
        "SORTBY", "TAKE", "TEXTSPLIT", "TOCOL", "TOROW", "TREND", "UNIQUE", "VSTACK", "WRAPCOLS",
        "WRAPROWS",
    }
)  # fmt: skip
_ONE_VALUE = frozenset(
    {"AVERAGE", "COLUMNS", "COUNT", "COUNTA", "MAX", "MIN", "ROWS", "SINGLE", "SUM"}
)
_EVERY = range(255)
# The arguments that Excel computes as arrays, even in a formula that is not one.
_TAKE_ARRAYS: dict[str, range] = {
    **dict.fromkeys(_MAKE_ARRAYS, _EVERY),
    **dict.fromkeys(
        (
            "CHISQ.TEST", "CHITEST", "CORREL", "COVAR", "COVARIANCE.P", "COVARIANCE.S", "F.TEST",
            "FTEST", "INTERCEPT", "MDETERM", "MODE", "MODE.SNGL", "PEARSON", "RSQ", "SLOPE",
            "STEYX", "SUMPRODUCT", "SUMX2MY2", "SUMX2PY2", "SUMXMY2",
        ),
        _EVERY,
    ),
    **dict.fromkeys(("FORECAST", "FORECAST.LINEAR", "LOOKUP", "XLOOKUP"), range(1, 3)),
    **dict.fromkeys(("PROB", "T.TEST", "TTEST"), range(2)),
    "AGGREGATE": range(2, 3),
    "INDEX": range(1),
    "XMATCH": range(1, 2),
}  # fmt: skip
_MAKE_RANGES = frozenset({SPAN, "ANCHORARRAY", "INDIRECT", "OFFSET"})
# The arguments that a function may hand on as they are.
_PASS_ON = {
    GROUP: slice(None), "CHOOSE": slice(1, None), "IF": slice(1, None), "INDEX": slice(1),
    "LET": slice(-1, None), "XLOOKUP": slice(2, 3),
}  # fmt: skip


def holds_array(expression: Expression) -> bool:
    """Whether the engine would cut what Excel does not."""
    for node in walk(expression):
        if is_token(node, "array", "result"):
            return True
        if (
            isinstance(node, Call)
            and (
                node.function in _MAKE_ARRAYS
                # Its probe is an array formula, and must be cut in the same places.
                or (node.function == "OFFSET" and any(map(may_be_array, node.arguments[1:])))
                or (node.function == "INDIRECT" and any(map(may_be_array, node.arguments)))
                or any(
                    _is_array_argument(node, index) and _computes_on_ranges(argument)
                    for index, argument in enumerate(node.arguments)
                )
            )
        ):
            return True
    return False


def may_be_array(expression: Expression) -> bool:
    """Whether it may be several values in an array formula."""
    return any(
        _call_may_be_array(node)
        if isinstance(node, Call)
        else is_token(node, "array", "result") or _is_range(node)
        for node in expression
    )


def _call_may_be_array(call: Call) -> bool:
    if call.function in ("MATCH", "XMATCH"):
        return any(map(may_be_array, call.arguments[:1]))
    makes = call.function in _MAKE_ARRAYS or call.function in _MAKE_RANGES
    return makes or (call.function not in _ONE_VALUE and any(map(may_be_array, call.arguments)))


def outline(expression: Expression) -> str:
    """A formula of the same structure, which many others share and the engine prints as it is."""
    return show(_outline(expression))


def with_cuts(expression: Expression, marked_outline: str) -> Expression:
    """The formula to compute as an array, given its outline with the engine's `@` signs."""
    marks = list(_marks(parse(marked_outline)))
    if len(marks) != len(list(_marks(_outline(expression)))):
        raise UnsupportedFormulaError("mixes ranges and arrays; enter it as an array formula")
    return _cut(expression, iter(marks), in_array=False)


def _is_array_argument(call: Call, index: int) -> bool:
    return call.scope == NAMED or index in _TAKE_ARRAYS.get(call.function, ())


def _is_range(node: Node) -> bool:
    """Whether it may be a reference to several cells."""
    if not isinstance(node, Call):
        return not node.is_cell if isinstance(node, Reference) else node.kind == "name"
    handed_on = map(only, node.arguments[_PASS_ON.get(node.function, slice(0))])
    return node.function in _MAKE_RANGES or any(_is_range(n) for n in handed_on if n)


def _computes_on_ranges(argument: Expression) -> bool:
    return not isinstance(only(argument), Reference) and any(map(_is_range, walk(argument)))


def _is_leaf(node: Node) -> bool:
    return not isinstance(node, Call) or node.function in ("ANCHORARRAY", "SINGLE", SPAN)


def _outline(expression: Expression) -> Expression:
    def sketch(node: Node) -> Node:
        if isinstance(node, Call) and not _is_leaf(node):
            return Call(node.name, tuple(map(_outline, node.arguments)))
        if is_token(node, "operator", "space") or (is_token(node, "name") and not node.scope):
            return node
        return Token("name", "A1:B2" if _is_range(node) else "A1")

    return tuple(map(sketch, expression))


def _marks(expression: Expression) -> Iterator[bool]:
    """For each operand in turn, whether `@` stands before it."""
    for before, node in zip((None, *expression), expression, strict=False):
        if not is_token(node, "operator", "space"):
            yield before == Token("operator", "@")
            if isinstance(node, Call) and not _is_leaf(node):
                for argument in node.arguments:
                    yield from _marks(argument)


def _cut(expression: Expression, marks: Iterator[bool], in_array: bool) -> Expression:
    done = []
    for node in expression:
        marked = not is_token(node, "operator", "space") and next(marks)
        cut = marked and not in_array and _is_range(node)
        if isinstance(node, Call) and not _is_leaf(node):
            arguments = tuple(
                _cut(argument, marks, in_array or _is_array_argument(node, index))
                for index, argument in enumerate(node.arguments)
            )
            node = Call(node.name, arguments, node.scope)
        done.append(Call("_xlfn.SINGLE", ((node,),)) if cut else node)
    return tuple(done)
