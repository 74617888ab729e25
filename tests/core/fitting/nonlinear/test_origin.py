import numpy as np
import pytest
from scipy.optimize import curve_fit

from tests.curves import evaluate, fit, noise, predict, standard_errors
from xlfit.core.errors import NoAnswerError

T = np.arange(40.0)
DATES, HALVING = [46000, 46001, 46002, 46003], [80, 40, 20, 10]


@pytest.mark.parametrize("constraints", ["", "a>=0; k<=0"])
def test_an_exponential_on_dates_is_given_about_an_origin(constraints):
    result = fit(DATES, HALVING, "exponential", constraints)
    assert (result.origin, result.origin_chosen) == (46000, True)
    assert result.parameters == pytest.approx([80, -np.log(2)])
    assert predict(result, [46004]) == pytest.approx([5], rel=1e-13)
    assert predict(result, [46004], 1) == pytest.approx([-5 * np.log(2)])
    equation = result.curve.equation().replace("EXP", "exp")
    assert evaluate(equation, [46004], {}) == pytest.approx([5], rel=1e-13)


def test_a_given_origin_is_kept_or_refused():
    result = fit(DATES, HALVING, "exponential", origin=46001)
    assert (result.origin, result.origin_chosen) == (46001, False)
    assert result.parameters == pytest.approx([40, -np.log(2)])
    with pytest.raises(NoAnswerError, match="use origin=46000"):
        fit(DATES, HALVING, "exponential", origin=0.0)


def test_raw_parameters_and_their_errors_are_given_where_they_are_usable():
    y = 3 * np.exp(0.2 * T[:20]) + noise(20, 0.5)
    (height, k), covariance = curve_fit(
        lambda t, a, k: a * np.exp(k * t), T[:20], y, [3, 0.2], xtol=1e-14, ftol=1e-14
    )
    result = fit(2000 + T[:20], y, "exponential")
    assert (result.origin, result.origin_chosen) == (0, False)
    a, log_slopes = height * np.exp(-2000 * k), np.array([1 / height, -2000])
    assert result.parameters / [a, k] == pytest.approx([1, 1], rel=1e-6)
    errors = [a * np.sqrt(log_slopes @ covariance @ log_slopes), np.sqrt(covariance[1, 1])]
    assert standard_errors(result) / errors == pytest.approx([1, 1], rel=1e-4)


@pytest.mark.parametrize(
    ("formula", "truth"),
    [
        ("c+a*sin(2*pi*x/t+p)", {"c": 3, "a": 2, "t": 7, "p": 1}),
        ("a*2^((x-46000)/t)+b", {"a": 3, "t": 5, "b": 1}),
        ("a*exp(-k*(x/7-6571))+b*x", {"a": 3, "k": 2, "b": 1e-4}),
        ("top/(1+exp(b-r*x))", {"top": 3, "b": 18408.8, "r": 0.4}),
        ("a*exp(-(x-m)^2/s^2)+b+c*x", {"a": 3, "m": 46020, "s": 2, "b": -4600, "c": 0.1}),
        ("(a+b*x)/(1+c*x)", {"a": 45997 / 9199, "b": -1 / 9199, "c": -0.2 / 9199}),
    ],
)
def test_phases_locations_and_baselines_on_dates_are_raw(formula, truth):
    result = fit(46000 + T, evaluate(formula, 46000 + T, truth), formula)
    assert not result.origin_chosen
    assert result.parameters == pytest.approx(list(truth.values()), rel=1e-6)


@pytest.mark.parametrize(
    ("formula", "truth"),
    [
        ("a*exp(-b*exp(-k*x))", {"a": 9, "b": 5 * np.exp(200), "k": 0.1}),
        ("exp(a+k*x+q*x^2)", {"a": -4080, "k": 4.04, "q": -1e-3}),
    ],
)
def test_parameters_that_a_shift_changes_in_other_ways_are_raw_on_years(formula, truth):
    result = fit(2000 + T, evaluate(formula, 2000 + T, truth), formula)
    assert not result.origin_chosen
    assert result.parameters == pytest.approx(list(truth.values()), rel=1e-6)


@pytest.mark.parametrize(
    ("model", "constraints", "curve"),
    [
        ("decay", "plateau=3", lambda t: 3 + 5 * np.exp(-0.2 * t)),
        ("biexponential", "", lambda t: 3 * np.exp(-0.02 * t) + 5 * np.exp(-0.5 * t)),
        ("a*b^x", "", lambda t: 3 * 1.1**t),
        ("top/(1+a*exp(-r*x))", "", lambda t: 3 / (1 + 900 * np.exp(-0.4 * t))),
    ],
)
def test_any_family_that_is_closed_under_a_shift_predicts_on_dates(model, constraints, curve):
    result = fit(46000 + T, curve(T), model, constraints)
    assert result.origin_chosen
    assert predict(result, [46045]) == pytest.approx([curve(45)], rel=1e-10)


@pytest.mark.parametrize(
    ("model", "constraints", "formula", "truth"),
    [
        ("gaussian", "center=2020; sd=3", "h*exp(-((x-c)/s)^2/2)", {"h": 5, "c": 2020, "s": 3}),
        ("logistic", "k=0.4; mid=2020", "t/(1+exp(-k*(x-m)))", {"t": 5, "k": 0.4, "m": 2020}),
        ("power", "", "a*x^b", {"a": 1e-198, "b": 60}),
    ],
)
def test_a_family_that_is_not_closed_stays_raw(model, constraints, formula, truth):
    result = fit(2000 + T, evaluate(formula, 2000 + T, truth), model, constraints)
    assert result.origin == 0
    assert result.parameters / list(truth.values()) == pytest.approx(1, rel=1e-8)
