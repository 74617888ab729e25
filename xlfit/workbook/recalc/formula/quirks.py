"""Calls that the engine is known to get wrong, in forms that it gets right.

This is the last step before a formula goes to the engine, and it reads no other cells than the
original does.
"""

import re
from collections.abc import Callable, Container
from dataclasses import replace

from xlfit.workbook.recalc.address import ROWS
from xlfit.workbook.recalc.formula.intersection import may_be_array
from xlfit.workbook.recalc.formula.syntax import (
    ERROR,
    SPAN,
    Call,
    Expression,
    Node,
    Reference,
    Token,
    UnsupportedFormulaError,
    compose,
    is_token,
    only,
    parse,
    rewrite,
    show,
    walk,
)

# The engine takes these arguments for 0 when they are left empty.
_DEFAULTS: dict[str, dict[int, str]] = {
    "ADDRESS": {2: "1", 3: "TRUE"},
    "CEILING.MATH": {1: "1"},
    "FIXED": {1: "2"},
    "FLOOR.MATH": {1: "1"},
    "NUMBERVALUE": {1: '"."'},
    "RANDARRAY": {0: "1", 1: "1", 3: "1"},
    "RATE": {5: "0.1"},
    "SEQUENCE": dict.fromkeys(range(4), "1"),
    "TEXTAFTER": {2: "1"},
    "TEXTBEFORE": {2: "1"},
    "TEXTJOIN": {1: "TRUE"},
    "TRIMRANGE": {1: "3", 2: "3"},
    "VDB": {5: "2"},
}
_SECURITIES = (
    "ACCRINT", "ACCRINTM", "AMORDEGRC", "AMORLINC", "COUPDAYBS", "COUPDAYS", "COUPDAYSNC",
    "COUPNCD", "COUPNUM", "COUPPCD", "DISC", "DURATION", "INTRATE", "MDURATION", "ODDFPRICE",
    "ODDFYIELD", "ODDLPRICE", "ODDLYIELD", "PRICE", "PRICEDISC", "PRICEMAT", "RECEIVED", "TBILLEQ",
    "TBILLPRICE", "TBILLYIELD", "YIELD", "YIELDDISC", "YIELDMAT",
)  # fmt: skip
# Excel gives one result for each item of an array in these arguments, and the engine does not.
_ITEM_BY_ITEM: dict[str, Container[int]] = {
    **dict.fromkeys(_SECURITIES, range(9)),
    **dict.fromkeys(("CODE", "FVSCHEDULE", "LENB", "LOOKUP", "NPV", "SUBTOTAL", "XNPV"), (0,)),
    **dict.fromkeys(("NETWORKDAYS", "WEEKNUM", "WORKDAY"), (0, 1)),
    **dict.fromkeys(("SERIESSUM", "WORKDAY.INTL"), (0, 1, 2)),
    **dict.fromkeys(("RANK", "RANK.AVG", "RANK.EQ"), (0, 2)),
    **dict.fromkeys(("IRR", "MIRR", "Z.TEST", "ZTEST"), (1, 2)),
    **dict.fromkeys(("HLOOKUP", "PROB", "T.TEST", "TTEST", "VLOOKUP"), (2, 3)),
}
SUMMARIES = frozenset(
    {
        "AND", "AVERAGE", "CONCAT", "COUNT", "COUNTA", "MAX", "MEDIAN", "MIN", "OR", "PRODUCT",
        "STDEV", "STDEV.P", "STDEV.S", "SUM", "SUMSQ",
    }
)  # fmt: skip
# These need ranges of one size.
_SIDE_BY_SIDE = frozenset(
    {
        "AVERAGEIFS", "CORREL", "COUNTIFS", "COVARIANCE.P", "COVARIANCE.S", "FILTER", "FORECAST",
        "FORECAST.LINEAR", "INTERCEPT", "MAXIFS", "MINIFS", "PEARSON", "RSQ", "SLOPE", "STEYX",
        "SUMIFS", "SUMPRODUCT", "XLOOKUP",
    }
)  # fmt: skip
# The engine reads a computed reference in these arguments rightly only through a variable.
_THROUGH_VARIABLES = {"AGGREGATE": range(2, 255), "OFFSET": range(1), "SUBTOTAL": range(1, 255)}
_COMPUTED_REFERENCES = frozenset({SPAN, "CHOOSE", "IF", "INDEX", "INDIRECT", "OFFSET"})
_REGRESSIONS = ("GROWTH", "LINEST", "LOGEST", "TREND")
_ERROR_CRITERION = re.compile(rf'"(=?|<>)({ERROR})"')
_PLAIN_BOOK_AND_SHEET = re.compile(r'"\[[\w.]+\][^\W\d]\w{3,}"')
_ALL_BUT = {
    "AVERAGEIF": 'AVERAGE(IF(IFNA(cells="",TRUE),"",cells))',
    "COUNTIF": "ROWS(cells)*COLUMNS(cells)-COUNTIF(cells,#N/A)",
    "SUMIF": "SUM(IFNA(cells,0))",
}


def for_engine(expression: Expression) -> str:
    return show(corrected(expression))


def corrected(expression: Expression) -> Expression:
    return rewrite(expression, _correct)


def _correct(call: Call) -> Node:
    if defaults := _DEFAULTS.get(call.function):
        arguments = (
            a or parse(defaults[i]) if i in defaults else a for i, a in enumerate(call.arguments)
        )
        call = Call(call.name, tuple(arguments))
    if call.function in _SIDE_BY_SIDE and any(map(_may_compute_whole_columns, walk((call,)))):
        # The engine cuts such columns at different rows. Spelt out they agree, but are slow.
        quick, sure = _corrected_call(call), _corrected_call(_in_full(call))
        return compose("IF(ISERROR(INDEX(quick,1,1)),sure,quick)", quick=(quick,), sure=(sure,))
    return _corrected_call(call)


def _corrected_call(call: Call) -> Node:
    if call.function in _CORRECTIONS:
        return _CORRECTIONS[call.function](call)
    places = _ITEM_BY_ITEM.get(call.function, ())
    arrays = {i: a for i, a in enumerate(call.arguments) if i in places and may_be_array(a)}
    return _item_by_item(call, arrays) if arrays else _through_variables(call)


def _item_by_item(call: Call, arrays: dict[int, Expression]) -> Node:
    """Each array is stretched to the shape that they have together."""
    one = each = call
    for index, array in arrays.items():
        one = _with(one, index, (compose("INDEX(array,1,1)", array=array),))
        each = _with(each, index, parse(f"_xlpm.item_{index}"))
    shape = "+".join(f"ISERROR(array_{index})" for index in arrays)
    stretched = ",".join(f"IF(_xlpm.shape>=0,array_{index})" for index in arrays)
    items = ",".join(f"_xlpm.item_{index}" for index in arrays)
    return compose(
        f"LET(_xlpm.shape,0+{shape},IF(COUNT(_xlpm.shape)=1,one,"
        f"MAP({stretched},LAMBDA({items},each))))",
        one=(_through_variables(one),),
        each=(_through_variables(each),),
        **{f"array_{index}": array for index, array in arrays.items()},
    )


def _with(call: Call, index: int, argument: Expression) -> Call:
    return Call(call.name, (*call.arguments[:index], argument, *call.arguments[index + 1 :]))


def _through_variables(call: Call) -> Call:
    pairs: list[Expression] = []
    for index in _THROUGH_VARIABLES.get(call.function, range(0))[: len(call.arguments)]:
        node = only(call.arguments[index]) if index < len(call.arguments) else None
        wanted = {SPAN} if call.function == "OFFSET" else _COMPUTED_REFERENCES
        if isinstance(node, Call) and node.function in wanted:
            pairs += [parse(f"_xlpm.range_{index}"), (node,)]
            call = _with(call, index, pairs[-2])
    return Call("LET", (*pairs, (call,))) if pairs else call


def _numbers_only(call: Call) -> Node:
    """Excel refuses truth values in a matrix or a regression; the engine counts them as 1 and 0."""
    if not call.arguments:
        return call
    if call.function in _REGRESSIONS and call.arguments[1:2] == ((),):
        ys = call.arguments[0]
        call = _with(call, 1, (compose("SEQUENCE(ROWS(ys),COLUMNS(ys))", ys=ys),))
    checked = call.arguments[: 3 if call.function in ("GROWTH", "TREND") else 2]
    tests = tuple((Call("ISLOGICAL", (argument,)),) for argument in checked if argument)
    return compose("IF(found,#VALUE!,result)", found=(Call("OR", tests),), result=(call,))


def _criteria(call: Call) -> Node:
    """A criterion such as "#N/A" or "<>#N/A" is about errors, not about text."""
    for index, argument in enumerate(call.arguments):
        match = _ERROR_CRITERION.fullmatch(show(argument))
        if match and match[1] != "<>":
            call = _with(call, index, parse(match[2]))
        elif match:
            same_range = call.arguments[2:] in ((), call.arguments[:1])
            if match[2] != "#N/A" or call.function not in _ALL_BUT or not same_range:
                raise UnsupportedFormulaError(f"gives {call.function} the criterion {match[0]}")
            return compose(_ALL_BUT[call.function], cells=call.arguments[0])
    return call


def _paired_sum(call: Call) -> Node:
    """Single values are arrays of one, and no pair of numbers is #DIV/0!, not #N/A."""
    if len(call.arguments) != 2 or not all(call.arguments):
        return call
    template = (
        f"IFNA({call.name}(TOCOL(first),TOCOL(second)),"
        "IF(OR(ROWS(first)*COLUMNS(first)<>ROWS(second)*COLUMNS(second),ISNA(first),ISNA(second)),"
        "#N/A,#DIV/0!))"
    )
    return compose(template, first=call.arguments[0], second=call.arguments[1])


def _number_if_single(argument: Expression) -> Expression:
    """Excel skips what is not a number in a range, but refuses it in a cell by itself."""
    node = only(argument)
    is_cell = isinstance(node, Reference) and node.is_cell and ":" not in node.scope
    if is_cell or (node and is_token(node, "text", "logical")):
        return (compose("IF(ISNUMBER(one)+ISERROR(one),one,#VALUE!)", one=argument),)
    return argument


def _mode(call: Call) -> Node:
    return Call(call.name, tuple(map(_number_if_single, call.arguments)))


def _address(call: Call) -> Node:
    """Excel does not quote a plain `[Book]Sheet`."""
    if len(call.arguments) == 5 and _PLAIN_BOOK_AND_SHEET.fullmatch(show(call.arguments[4])):
        cell = Call(call.name, call.arguments[:4])
        return compose('scope&"!"&cell', scope=call.arguments[4], cell=(cell,))
    return call


def _sum_of_products(call: Call) -> Node:
    """The engine takes an array that comes straight from LET or a LAMBDA for 0."""

    def passed_on(argument: Expression) -> Expression:
        if "_xlpm." in show(argument):
            return (compose("IF(TRUE,array)", array=argument),)
        return _number_if_single(argument)

    return Call(call.name, tuple(map(passed_on, call.arguments)))


def _frequency(call: Call) -> Node:
    """The engine gives the counts in the order of the sorted bins, so they are put back."""
    if len(call.arguments) != 2 or not all(call.arguments):
        return call
    template = (
        "LET(_xlpm.all,TOCOL(bins),_xlpm.counts,FREQUENCY(TOCOL(data),_xlpm.all),"
        "_xlpm.size,ROWS(_xlpm.counts)-1,"
        "IF(COUNT(_xlpm.all)<2,_xlpm.counts,INDEX(_xlpm.counts,VSTACK(SORTBY(SEQUENCE(_xlpm.size),"
        "SORTBY(SEQUENCE(_xlpm.size),FILTER(_xlpm.all,ISNUMBER(_xlpm.all)))),_xlpm.size+1))))"
    )
    return compose(template, data=call.arguments[0], bins=call.arguments[1])


def _positions(call: Call) -> Node:
    """The engine gives only the first row or column of an INDIRECT."""
    match call.arguments:
        case ((Call(function="INDIRECT"),) as cells,):
            return Call(call.name, ((compose("INDEX(cells,0,0)", cells=cells),),))
    return call


def _summary(call: Call) -> Node:
    """The engine takes a cell that INDEX finds for a typed value, but not the range `cell:cell`."""

    def as_range(argument: Expression) -> Expression:
        match argument:
            case (Call(function="INDEX", arguments=((Reference(is_on_one_sheet=True),), *places)),):
                if not any(map(may_be_array, places)) and {"", "0"}.isdisjoint(map(show, places)):
                    return (Call(SPAN, (argument, argument)),)
        return argument

    return Call(call.name, tuple(map(as_range, call.arguments)))


def _records(call: Call) -> Node:
    """With no field, every record that matches is counted, so each is given a number."""
    if len(call.arguments) != 3 or call.arguments[1]:
        return call
    template = "DCOUNT(HSTACK(table,SEQUENCE(ROWS(table))),COLUMNS(table)+1,criteria)"
    return compose(template, table=call.arguments[0], criteria=call.arguments[2])


def _padded(call: Call) -> Node:
    """The engine pads with #N/A only if it is given nothing to pad with."""
    *rest, pad = call.arguments or ((),)
    is_pad = len(rest) == (3 if call.function == "EXPAND" else 2)
    return Call(call.name, tuple(rest)) if is_pad and show(pad) in ("", "#N/A", "NA()") else call


def _sort(call: Call) -> Node:
    """The engine sorts by one key only. Its sort is stable, so it goes from the last key back."""
    if len(call.arguments) < 2 or not may_be_array(call.arguments[1]):
        return call
    cells, keys, orders, across = (*call.arguments, (), ())[:4]
    template = (
        "LET(_xlpm.keys,TOCOL(keys),_xlpm.orders,TOCOL(orders)+0*_xlpm.keys,REDUCE(cells,"
        "SEQUENCE(ROWS(_xlpm.keys),1,ROWS(_xlpm.keys),-1),LAMBDA(_xlpm.sorted,_xlpm.turn,"
        "SORT(_xlpm.sorted,INDEX(_xlpm.keys,_xlpm.turn),INDEX(_xlpm.orders,_xlpm.turn),across))))"
    )
    return compose(
        template, cells=cells, keys=keys, orders=orders or parse("1"), across=across or parse("0")
    )


def _deviations(call: Call) -> Node:
    count = Call("COUNT", call.arguments)
    return compose("result+IF(count,0,#NUM!)", result=(call,), count=(count,))


def _date(call: Call) -> Node:
    """Days counted from early 1900 pass over the 29 February that Excel believes in."""
    if len(call.arguments) != 3 or show(call.arguments[0]) != "1900" or not all(call.arguments):
        return call
    _, month, day = call.arguments
    template = "IF(month<3,DATE(1900,month,1)+INT(day)-1,DATE(1900,month,day))"
    return compose(template, month=month, day=day)


def _is_whole_columns(node: Node | None) -> bool:
    return isinstance(node, Reference) and node.area(0).shape[0] == ROWS


def _may_compute_whole_columns(node: Node) -> bool:
    match node:
        case Call(function="INDEX", arguments=(cells, row, *_)):
            return _is_whole_columns(only(cells)) and show(row) in ("", "0")
        case Call(function="OFFSET", arguments=(cells, *_)):
            return _is_whole_columns(only(cells))
    return isinstance(node, Call) and node.function == "INDIRECT"


def _in_full(call: Call) -> Call:
    """The engine cuts A:A at the last row in use, but only in some places. Not so A1:A1048576."""

    def spell(node: Node) -> Node:
        if isinstance(node, Call) and node.function == "INDIRECT":
            return compose("OFFSET(cells,0,0)", cells=(node,))
        if isinstance(node, Call):
            return replace(node, arguments=tuple(tuple(map(spell, a)) for a in node.arguments))
        return replace(node, in_full=True) if isinstance(node, Reference) else node

    return Call(call.name, tuple(tuple(map(spell, argument)) for argument in call.arguments))


def _lookup_in_computed(call: Call) -> Node:
    searched = call.arguments[1] if len(call.arguments) > 2 else ()
    return call if isinstance(only(searched), Reference) else _in_full(call)


def _filter(call: Call) -> Node:
    """Whole columns are too many cells to spell out, so their rows are picked by number."""
    if len(call.arguments) < 2 or not any(map(_is_whole_columns, walk((call,)))):
        return call
    if not any(isinstance(n, Call) and n.name for n in walk(call.arguments[1])):
        return call
    cells, wanted, *rest = _in_full(call).arguments
    if not _is_whole_columns(only(cells)):
        return _in_full(call)
    template = (
        f"LET(_xlpm.found,FILTER(SEQUENCE({ROWS}),wanted,0),IF(INDEX(_xlpm.found,1)=0,"
        "otherwise,INDEX(cells,_xlpm.found,SEQUENCE(1,COLUMNS(cells)))))"
    )
    otherwise = rest[0] if rest and rest[0] else (Token("error", "#CALC!"),)
    return compose(template, cells=call.arguments[0], wanted=wanted, otherwise=otherwise)


_CORRECTIONS: dict[str, Callable[[Call], Node]] = {
    **dict.fromkeys((*_REGRESSIONS, "MMULT"), _numbers_only),
    **dict.fromkeys((*_ALL_BUT, "AVERAGEIFS", "COUNTIFS", "MAXIFS", "MINIFS", "SUMIFS"), _criteria),
    **dict.fromkeys(("SUMX2MY2", "SUMX2PY2", "SUMXMY2"), _paired_sum),
    **dict.fromkeys(("TAKE", "UNIQUE"), _in_full),
    **dict.fromkeys(("COLUMN", "ROW"), _positions),
    **dict.fromkeys(("MODE", "MODE.SNGL"), _mode),
    **dict.fromkeys(SUMMARIES, _summary),
    **dict.fromkeys(("DCOUNT", "DCOUNTA"), _records),
    **dict.fromkeys(("EXPAND", "WRAPCOLS", "WRAPROWS"), _padded),
    "ADDRESS": _address,
    "DATE": _date,
    "DEVSQ": _deviations,
    "FILTER": _filter,
    "FREQUENCY": _frequency,
    "SORT": _sort,
    "SUMPRODUCT": _sum_of_products,
    "XLOOKUP": _lookup_in_computed,
}
