import dataclasses
import decimal
from itertools import pairwise, product
from math import pi

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xlfit import InputError, XlfitError, critical_points
from xlfit.core.lagrange.budget import Budget
from xlfit.core.lagrange.exact import faces
from xlfit.core.lagrange.exact.rational import RationalProblem
from xlfit.core.lagrange.problem import read_problem


def total(term, names="abcdghij"):
    return "+".join(term.format(x=name, k=k) for k, name in enumerate(names, 1))


def test_result_is_frozen_and_names_its_columns():
    found = critical_points("x*y", ["x>0", "x+y=c"], variables=["y", "x"], values={"c": 10})
    assert (found.variables, found.constraints) == (("y", "x"), ("x+y=c",))
    assert (found[0].x, found[0].f, found[0].multipliers) == ((5, 5), 25, (-5,))
    with pytest.raises(dataclasses.FrozenInstanceError):
        found[0].f = 0


@pytest.mark.parametrize("value", [np.nan, np.inf, "ten", None])
def test_value_must_be_a_finite_number(value):
    with pytest.raises(InputError, match="finite number"):
        critical_points("x^2+c*x", values={"c": value})


def test_same_result_whatever_the_random_state_or_decimal_context():
    first = critical_points("(x^2+y^2)*exp(-x^2-y^2)")
    np.random.seed(1)  # noqa: NPY002
    with decimal.localcontext(prec=3, traps=[decimal.Inexact, decimal.FloatOperation]):
        assert critical_points("(x^2+y^2)*exp(-x^2-y^2)") == first


def test_endless_periodic_points_are_those_nearest_the_origin():
    found = critical_points("sin(x)")
    assert found.search == "sampled"
    assert sorted(p.x[0] for p in found) == pytest.approx([(k + 0.5) * pi for k in range(-50, 50)])
    assert all(p.lowest if p.f < 0 else p.highest for p in found)


def test_many_points_on_a_bounded_set_are_all_kept():
    angle = np.linspace(0, 2 * pi, 400_001) + 0.1
    rises = np.diff(np.sin(40 * np.cos(angle)) * np.cos(40 * np.sin(angle))) > 0
    turns = np.count_nonzero(rises[1:] != rises[:-1])
    assert len(critical_points("sin(x)*cos(y)", "x^2+y^2=1600")) == turns


def test_problem_too_large_for_exact_algebra_is_still_exhausted():
    # In u = x + y/2 and so on it separates: each coordinate is at one of −1, 0 and 2.
    names = "abcdg"
    mixed = [f"({x}+{y}/2)" for x, y in pairwise(names)] + [names[-1]]
    found = critical_points(total("{k}*(3*{x}^4-4*{x}^3-12*{x}^2)", mixed))
    assert found.search == "exhaustive"
    x = np.array([p.x for p in found])
    x[:, :-1] += x[:, 1:] / 2
    assert sorted(map(tuple, x.tolist())) == sorted(product((-1, 0, 2), repeat=5))


def test_problem_too_large_to_exhaust_is_sampled_with_its_extremes():
    found = critical_points(total("{k}*{x}^4"), total("{x}^2") + "=1")
    assert found.search == "sampled"
    assert found[0].f == pytest.approx(1 / sum(1 / k for k in range(1, 9)))
    assert (found[0].kind, found[-1].f, found[-1].kind) == ("min", 8, "max")


def test_many_inequalities_with_a_transcendental_objective():
    # Water-filling: 1 + x = k / 2 wherever that is positive.
    constraints = [total("{x}") + "<=10.5", *(f"{name}>=0" for name in "abcdghij")]
    highest = critical_points(total("{k}*ln(1+{x})"), constraints)[-1]
    assert highest.x == pytest.approx([0, 0, 0.5, 1, 1.5, 2, 2.5, 3])
    assert highest.kind == "max"


def test_expansion_that_would_explode_is_not_attempted_whole():
    (point,) = critical_points(f"({total('{x}')})^30+{total('{x}^2')}")
    assert (point.x, point.kind) == ((0,) * 8, "min")


def test_system_with_too_many_terms_is_refused_before_it_is_rescaled(monkeypatch):
    monkeypatch.setattr(faces, "_rescaled", lambda *_: pytest.fail("unbudgeted work"))
    problem = read_problem(f"({total('{x}')}+1)^5", (), (), {})
    rational = RationalProblem(problem, Budget(1e9))
    assert faces.Faces(rational, True, Budget(5000)).survey().large == {(): None}


def test_ill_conditioned_polynomial_keeps_every_turning_point():
    found = critical_points("*".join(f"(x-{k})" for k in range(1, 31)))
    assert sorted(int(p.x[0]) for p in found) == list(range(1, 30))
    assert found.search == "exhaustive"


formulas = st.recursive(
    st.sampled_from(["x", "y", "x", "y", "0", "2", "0.5", "1e9", "pi"]),
    lambda inner: (
        st.builds("({}{}{})".format, inner, st.sampled_from("+-*/^"), inner)
        | st.builds("{}({})".format, st.sampled_from(["exp", "ln", "sqrt", "abs", "tan"]), inner)
    ),
    max_leaves=6,
)


@settings(max_examples=40)
@given(formulas, formulas, st.sampled_from(["=1", "<=1", ">0"]))
def test_any_problem_gives_sorted_points_or_our_own_error(objective, constraint, relation):
    try:
        levels = [point.f for point in critical_points(objective, constraint + relation)]
    except XlfitError as error:
        assert len(str(error)) < 255
    else:
        assert levels == sorted(levels)
