"""The `options` argument, and how failures are shown."""

import pytest

import xlfit
from tests.support import column, failure

X, Y = [1, 2, 3, 4], [10, 11, 10, 12]


@pytest.mark.parametrize(
    "options",
    [
        "intercept=FALSE",
        " Intercept = false ; level=0,9;",
        [["intercept", False], [None, None], ["level", 0.9]],
        [["intercept=", 0]],
        ["level=90%", "intercept=FALSE"],
        [["level=0.9", "intercept=FALSE"]],
    ],
)
def test_text_or_a_range(options):
    assert column("POLYFIT_LS", Y, X, 1, None, None, options) == [0, 11 / 3]


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ("intercpt=FALSE", "did you mean intercept"),
        ("intercept", "name=value"),
        ("intercept=maybe", "TRUE or FALSE"),
        ("origin=46,000", "46 or 46000"),
        ("origin=1; origin=2", "twice"),
        ("loss=cubic", "huber"),
        ([["origin", None]], "no value"),
    ],
)
def test_malformed_options_say_what_to_write(options, advice):
    assert advice in failure("#VALUE!", "POLYFIT_LS", Y, X, 1, None, None, options)


@pytest.mark.parametrize(
    "options", ["explain=TRUE", "nonsense; explain=TRUE", [["explain", True], ["nonsense", 1]]]
)
def test_explain_gives_the_reason_as_text(options):
    [[text]] = xlfit.call("POLYFIT_LS", Y, X, 9, None, None, options)
    assert "nonsense" in text or "too few points" in text


def test_a_labelled_table_has_its_reason_below():
    [[error], [reason]] = xlfit.call("FIT_REPORT", Y, X, "poly9")
    assert (error.code, error.reason) == ("#NUM!", reason)


def test_unknown_functions_and_missing_arguments():
    assert "POLYFIT_LS" in failure("#NAME?", "POLYFIT", Y, X, 1)
    assert "degree" in failure("#VALUE!", "POLYFIT_LS", Y, X)
    assert "too many" in failure("#VALUE!", "POLYFIT_LS", Y, X, 1, None, None, None, 7)
