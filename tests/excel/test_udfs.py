"""The UDF module, through xlwings' own `call_udf`."""

import pytest

from tests.excel.examples import assert_documented, com_arguments
from tests.excel.pywin32 import MISSING, call_udf, error
from xlfit.sheet.registry import functions

VALUE, REF, NUM, NA = 2015, 2023, 2036, 2042
XS = ((0.0,), (1.0,), (2.0,), (3.0,), (4.0,), (5.0,))


def column(*cells):
    return tuple((cell,) for cell in cells)


def numbers(rows):
    assert all(type(value) is float for (value,) in rows), rows
    return [value for (value,) in rows]


@pytest.mark.parametrize("name", functions())
def test_each_function_gives_its_documented_result(name):
    assert_documented(name, call_udf(name, *com_arguments(name)))


def test_blanks_and_na_are_gaps():
    ys = column(1.0, 2.0, None, error(NA), 17.0, 26.0)
    assert numbers(call_udf("POLYFIT_LS", ys, XS, 2.0)) == pytest.approx([1, 0, 1], abs=1e-12)


@pytest.mark.parametrize("number", [2000, 2007, VALUE, REF, 2029, NUM, 2045, 2050])
def test_an_error_is_never_read_as_a_number(number):
    ys = column(1.0, 2.0, error(number), 10.0, 17.0, 26.0)
    assert call_udf("POLYFIT_LS", ys, XS, 2.0) == [[number]]


@pytest.mark.parametrize("status", [error(2099), MISSING])
def test_a_kind_of_error_that_is_unknown_is_still_an_error(status):
    ys = column(1.0, 2.0, status, 10.0, 17.0, 26.0)
    assert call_udf("POLYFIT_LS", ys, XS, 2.0) == [[2048]]


def test_a_number_that_equals_an_errors_code_is_a_number():
    code = float(error(NA))
    assert numbers(call_udf("POLYFIT_LS", column(code, code), XS[:2], 0.0)) == [code]


def test_a_failure_is_an_error_or_its_reason():
    arguments = (column(1.0, 2.0), XS[:2], 3.0, MISSING, MISSING)
    assert call_udf("POLYFIT_LS", *arguments) == [[NUM]]
    ((reason,),) = call_udf("POLYFIT_LS", *arguments, "explain=TRUE")
    assert "2" in reason and reason.endswith(".")


def test_a_macro_may_pass_integers_and_one_dimensional_arrays():
    assert numbers(call_udf("POLYFIT_LS", (3, 5, 7), (1, 2, 3), 1)) == pytest.approx([1, 2])


def test_a_row_and_a_column_keep_their_shapes():
    line = (column(3.0, 5.0, 7.0), column(1.0, 2.0, 3.0), "linear")
    assert call_udf("FIT_PREDICT", *line, ((4.0, 5.0),)) == [pytest.approx([9, 11])]
    assert numbers(call_udf("FIT_PREDICT", *line, column(4.0, 5.0))) == pytest.approx([9, 11])
