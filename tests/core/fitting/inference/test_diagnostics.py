import numpy as np
import pytest

from tests import fits

DOSES = np.repeat(np.geomspace(0.01, 100, 8), 2)
GRID = np.linspace(0, 10, 20)


def warnings(y, x, model, **rest):
    return " ".join(fits.remarks("warning", y, x, model, **rest))


def noise(size, seed=0):
    return np.random.default_rng(seed).normal(size=size)


@pytest.mark.parametrize(
    ("model", "x", "truth", "trials"),
    [
        ("linear", GRID[:6], 1 + 2 * GRID[:6], 200),
        ("linear", np.repeat(GRID[:6], 3), np.repeat(2 * GRID[:6], 3), 200),
        ("linear", [0, 1, 2, 5, 10, 20, 50, 100], np.array([0, 1, 2, 5, 10, 20, 50, 100]), 200),
        ("poly3", GRID + 500, (GRID - 3) ** 3 / 10, 200),
        ("decay", GRID, 5 * np.exp(-GRID / 2), 50),
        ("4pl", DOSES, 5 / (1 + 1 / DOSES), 50),
    ],
)
def test_clean_data_is_seldom_flagged(model, x, truth, trials):
    flagged = [warnings(truth + 0.1 * noise(len(x), seed), x, model) for seed in range(trials)]
    assert sum(map(bool, flagged)) <= 0.04 * trials, set(flagged)


def test_the_documented_examples_are_clean():
    assert not warnings(*fits.LINE, "linear")
    assert not warnings(*fits.DRYING, "poly2")
    assert not warnings(*fits.STANDARDS, "linear")


@pytest.mark.parametrize("options", [None, "loss=huber", "loss=absolute"])
@pytest.mark.parametrize(("rows", "named"), [([6], "row 9 "), ([2, 6, 15], "rows 5, 9, 18 ")])
def test_outliers_are_named_by_their_rows_in_the_range(rows, named, options):
    y = 1 + 2 * GRID + 0.1 * noise(20)
    y[rows] += 3
    assert named in warnings(["y", None, *y], ["x", 1, *GRID], "linear", options=options)


def test_an_outlier_in_otherwise_exact_data():
    y = 5 * np.exp(-GRID / 2)
    y[7] += 0.5
    assert "outlier in row 8 " in warnings(y, GRID, "exponential")


@pytest.mark.parametrize("x", [GRID[:7], GRID, np.repeat(GRID[:5], 2)])
def test_a_line_through_a_curve(x):
    order = np.random.default_rng(0).permutation(len(x))
    assert "pattern" in warnings((x**2 + 0.03 * noise(len(x)))[order], x[order], "linear")


def test_waves_in_the_residuals():
    x = np.linspace(0, 10, 80)
    assert "pattern" in warnings(x + np.sin(4 * x) + 0.3 * noise(80), x, "linear")


def test_scatter_that_grows_until_it_is_weighted():
    x = np.linspace(1, 100, 100)
    y = x * (1 + 0.05 * noise(100))
    assert "1/y^2" in warnings(y, x, "linear")
    assert not warnings(y, x, "linear", weights="1/x^2")


def test_long_data_is_judged_as_short_data_is():
    x = np.random.default_rng(5).uniform(0, 10, 100_000)
    assert not warnings(x + noise(len(x)), x, "linear")
    assert "pattern" in warnings(x + 0.15 * np.sin(40 * x) + noise(len(x)), x, "linear")
    assert "scatter grows" in warnings(x + (1 + x / 50) * noise(len(x)), x, "linear")


def test_high_leverage():
    x = np.r_[1:10, 40.0]
    assert "leverage in row 10 " in warnings(x + 0.1 * noise(10), x, "linear")


def test_nearly_collinear_columns():
    x = np.column_stack([GRID, GRID + 0.01 * noise(20, 1)])
    found = warnings(GRID + 0.1 * noise(20), x, "linear")
    assert "b1 and b2 are highly correlated" in found and "Poorly determined" in found


def test_a_needless_degree():
    assert "c3 is poorly determined" in warnings(*fits.DRYING, "poly3")


def test_few_degrees_of_freedom():
    assert "Few degrees of freedom (1)" in warnings([1, 3, 4], [0, 1, 2], "linear")
    assert "no degrees of freedom" in warnings([1, 3], [0, 1], "linear")


def test_no_signal():
    assert "chance" in warnings([5, 6, 4, 7, 5], range(5), "linear")


@pytest.mark.parametrize(("sigma", "words"), [(0.03, "more than"), (0.1, ""), (0.5, "less than")])
def test_chi_square_against_sigma(sigma, words):
    rest = {"weights": [sigma] * 20, "options": "sigma=TRUE"}
    found = warnings(GRID + 0.1 * noise(20), GRID, "linear", **rest)
    assert words in found and bool(found) == bool(words)
