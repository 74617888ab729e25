import numpy as np
import pytest

from xlfit.core.errors import InputError
from xlfit.core.fitting.models import (
    LinearModel,
    PolynomialModel,
    linear_parameters,
    resolve_model,
    suitable_models,
)
from xlfit.core.fitting.result import Observations


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("linear", "b0 b1"),
        ("poly0", "c0"),
        (" Poly2 ", "c0 c1 c2"),
        ("exponential", "a k"),
        ("decay", "plateau span k"),
        ("biexponential", "a1 k1 a2 k2"),
        ("power", "a b"),
        ("logarithmic", "a b"),
        ("logistic", "top k mid"),
        ("gompertz", "top k mid"),
        ("gaussian", "height center sd"),
        ("lorentzian", "height center hwhm"),
        ("Michaelis Menten", "vmax km"),
        ("4PL", "bottom top ec50 hill"),
        ("4pl-log", "bottom top logec50 hill"),
        ("5pl", "bottom top c hill asym"),
        ("sine", "offset amplitude period phase"),
        ("y = Top*exp(-k*X)+c", "Top k c"),
        ("a*exp(-(x-x1)^2)+exp(-(x-x2)^2)", "a x1 x2"),
        ("a*x1^b", "a b"),
    ],
)
def test_parameters_come_in_order_of_first_appearance(text, names):
    assert resolve_model(text, 1).names == tuple(names.split())


def test_linear_names_resolve_to_their_own_kinds():
    assert resolve_model("poly20", 1) == PolynomialModel(20)
    assert resolve_model("linear", 3) == LinearModel(3)
    assert LinearModel(3).names == ("b0", "b1", "b2", "b3")


@pytest.mark.parametrize(
    ("text", "linear"),
    [
        ("a+b*ln(x)-c/x", "a b c"),
        ("(a+b*x)/(1+c*x)", "a b"),
        ("a*b*x", "a"),
        ("a*a*x", ""),
        ("a*(1+b*x+c*x^2)", "b c"),
        ("bottom+(top-bottom)/(1+(c/x)^h)", "bottom top"),
        ("a*exp(-a*x)+b", "b"),
    ],
)
def test_linear_parameters_are_found_from_the_formula(text, linear):
    model = resolve_model(text, 1)
    assert linear_parameters(model.expression, model.names) == tuple(linear.split())
    assert model.is_linear == (len(linear.split()) == len(model.names))


@pytest.mark.parametrize(
    ("text", "columns", "reason"),
    [
        ("gausian", 1, "did you mean gaussian"),
        ("michaelis-menton", 1, "did you mean michaelis-menten"),
        ("exp", 1, "did you mean exponential"),
        ("4lp", 1, "did you mean 4pl"),
        ("cubic", 1, "did you mean poly3"),
        ("polynomial 4", 1, "did you mean poly4"),
        ("poly21", 1, "limit is 20"),
        ("", 1, "empty"),
        ("bx", 1, r"b\*x"),
        ("a*exp(-k*t)", 1, "does not depend on x"),
        ("2*x", 1, "nothing to fit"),
        ("a*x1+b*x2", 1, "uses x2, but x has one column"),
        ("a*x1+b*x3", 2, "uses x3, but x has 2 columns"),
        ("a*exp(k*x)", 2, "write x1 to x2"),
        ("decay", 2, "one column of x"),
        ("+".join(f"exp(k{i}*x)" for i in range(31)), 1, "limit is 30"),
    ],
)
def test_a_bad_model_is_refused_with_what_to_change(text, columns, reason):
    with pytest.raises(InputError, match=reason):
        resolve_model(text, columns)


def test_suitable_models_follow_the_domain_and_the_number_of_rows():
    def suitable(x):
        x = np.array(x, float).reshape(len(x), -1)
        return set(suitable_models(Observations(x, np.arange(len(x), dtype=float))))

    assert {"power", "logarithmic", "4pl", "5pl"} <= suitable(range(1, 11))
    assert suitable(range(1, 11)) - suitable(range(10)) == {"power", "logarithmic"}
    assert not {"4pl", "michaelis-menten"} & suitable(range(-1, 9))
    assert "decay" in suitable(range(6)) and "4pl" not in suitable(range(6))
    assert suitable(np.eye(9)[:, :2]) == {"linear"}
