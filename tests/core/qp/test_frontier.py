import numpy as np
import pytest
from scipy.optimize import linprog

from xlfit.core.qp import InfeasibleError, NonconvexError, UnboundedError, efficient_frontier


def market(rng):
    """Perhaps singular, with twin assets, cash, tied returns, caps or short sales."""
    n = int(rng.choice([2, 3, 5, 8, 20, 70]))
    history = rng.normal(0, 0.1, (rng.choice([n // 2 + 2, 3 * n]), n))
    history += rng.normal(0, 0.1, (len(history), 1))
    if rng.random() < 0.3:
        history[:, 1] = history[:, 0]
    if rng.random() < 0.3:
        history[:, -1] = rng.choice([0, 0.003])  # A constant leaves a variance of 1E-37.
    returns = rng.uniform(-0.02, 0.15, n).round(rng.choice([1, 2, 10]))
    lower, upper = rng.choice([0, 0, -0.2, 0.5 / n]), rng.choice([np.inf, 1, 2 / n, 1 / n])
    unit = 10 ** rng.uniform(-3, 2)
    return np.cov(history * unit, rowvar=False), returns * unit, lower, upper


@pytest.mark.parametrize("seed", range(60))
def test_every_row_is_efficient(seed):
    covariance, returns, lower, upper = market(np.random.default_rng(seed))
    rows = efficient_frontier(covariance, returns, None, lower, upper, points=6)
    risk, gain = covariance / (covariance.max() or 1), returns / (np.abs(returns).max() or 1)
    ones, bounds = np.ones((1, len(returns))), (lower, upper)
    for row in rows:
        x = row.weights
        assert x.sum() == pytest.approx(1, abs=1e-12)
        assert (x >= lower).all() and (x <= upper).all()
        assert row.volatility**2 == pytest.approx(x @ covariance @ x, abs=1e-13 * covariance.max())
        # No portfolio with this return lies downhill, and none with this risk earns more.
        downhill = linprog(risk @ x, -gain[None], [-gain @ x], ones, [1], bounds)
        assert downhill.fun >= x @ risk @ x - 1e-7
    x, same = rows[0].weights, np.vstack((ones, risk))
    assert linprog(risk @ x, None, None, ones, [1], bounds).fun >= x @ risk @ x - 1e-7
    assert -linprog(-gain, None, None, same, same @ x, bounds).fun <= gain @ x + 1e-6
    highest = -linprog(-gain, None, None, ones, [1], bounds).fun
    reached = [gain @ row.weights for row in rows]
    assert reached == pytest.approx(np.linspace(reached[0], highest, 6), abs=1e-9)


def test_tied_highest_returns_are_mixed_for_least_variance():
    top = efficient_frontier(np.diag([0.01, 0.04, 0.12]), [0.02, 0.1, 0.1], points=2)[-1]
    assert top.weights[0] == 0
    assert top.weights[1:] == pytest.approx([0.75, 0.25], rel=1e-14)


def test_of_two_riskless_assets_only_the_better_is_held():
    rows = efficient_frontier(np.diag([0, 0, 0.04]), [0.01, 0.03, 0.1], [0.0, 0.02])
    assert [row.weights.tolist() for row in rows] == [[0, 1, 0]] * 2


def test_short_sales_with_no_bounds_follow_the_closed_form():
    covariance = np.array([[0.04, 0.01, 0], [0.01, 0.09, 0.02], [0, 0.02, 0.16]])
    returns, targets = np.array([0.05, 0.08, 0.12]), [3.0, 0.1, 0.5]
    both = np.stack((returns, np.ones(3)))
    spread = np.linalg.solve(covariance, both.T)
    rows = efficient_frontier(covariance, returns, targets, lower=None)
    for row, target in zip(rows, targets, strict=True):
        expected = spread @ np.linalg.solve(both @ spread, [target, 1])
        assert row.weights == pytest.approx(expected, rel=1e-12)
    with pytest.raises(UnboundedError, match="give targets"):
        efficient_frontier(covariance, returns, lower=None)


def test_an_arbitrage_reaches_any_target_at_no_more_risk():
    (row,) = efficient_frontier([[0.04, 0.04], [0.04, 0.04]], [0.05, 0.1], [0.2], lower=None)
    assert row.expected_return >= 0.2 - 1e-15
    assert row.volatility == pytest.approx(0.2)


def test_a_rounded_singular_covariance_has_a_whole_frontier():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        exact = np.cov(rng.normal(0, 0.1, (12, 30)) + rng.normal(0, 0.1, (12, 1)), rowvar=False)
        returns = rng.uniform(0, 0.1, 30)
        rows = efficient_frontier(exact.round(6), returns, points=10)
        right = efficient_frontier(exact, returns, [row.expected_return for row in rows])
        variances = [row.volatility**2 for row in right]
        assert [row.volatility**2 for row in rows] == pytest.approx(variances, abs=1e-6)


def test_bounds_that_cannot_sum_to_one_say_so():
    with pytest.raises(InfeasibleError, match=r"upper bounds sum to 0\.9"):
        efficient_frontier(np.eye(3), [1, 2, 3], upper=0.3)


def test_impossible_correlations_are_refused():
    with pytest.raises(NonconvexError, match="negative variance"):
        efficient_frontier([[1, -1.5], [-1.5, 1]], [1, 2])
