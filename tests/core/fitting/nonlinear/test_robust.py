from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import least_squares

from tests.curves import fit, named, noise, predict

X = np.arange(14.0)


def decay(parameters):
    plateau, span, k = parameters
    return plateau + span * np.exp(-k * X)


Y = decay([1, 5, 0.3]) + noise(14, 0.05) + 30 * (X == 2) - 9 * (X == 9)
WEIGHTS = np.linspace(1, 4, 14)


def test_huber_minimises_its_loss_at_the_scale_of_its_own_residuals():
    result = fit(X, Y, "decay", weights=WEIGHTS, loss="huber")

    def residuals(parameters):
        return np.sqrt(WEIGHTS) * (decay(parameters) - Y)

    scale = np.median(np.abs(residuals(result.parameters))) / 0.6744897501960817
    best = least_squares(
        residuals, [1, 5, 0.3], loss="huber", f_scale=1.345 * scale, xtol=1e-15, ftol=1e-15
    )
    assert result.parameters == pytest.approx(best.x, rel=1e-6)
    assert result.rss == pytest.approx(np.sum(residuals(result.parameters) ** 2))


def test_absolute_is_the_best_of_the_curves_through_three_points():
    def through(rows):
        return least_squares(lambda p: (decay(p) - Y)[rows], [1, 5, 0.3], method="lm").x

    clean = [row for row in range(14) if row not in (2, 9)]
    with np.errstate(all="ignore"):
        corners = [through(list(rows)) for rows in combinations(clean, 3)]
    best = min(corners, key=lambda p: np.sqrt(WEIGHTS) @ np.abs(decay(p) - Y))
    result = fit(X, Y, "decay", weights=WEIGHTS, loss="absolute")
    assert result.parameters == pytest.approx(best, rel=1e-8)


@pytest.mark.parametrize("loss", ["huber", "absolute"])
class TestEitherLoss:
    def test_a_spike_does_not_capture_a_peak(self, loss):
        x = np.arange(40.0)
        y = 5 * np.exp(-((x - 12) ** 2) / 50) + 60 * (x == 31)
        assert fit(x, y, "gaussian", loss=loss).parameters == pytest.approx([5, 12, 5], rel=1e-8)

    def test_a_bound_binds(self, loss):
        result = fit(X, Y, "decay", "k>=0.4", loss=loss)
        assert (named(result)["k"], result.binding) == (0.4, ("k>=0.4",))
        fixed = fit(X, Y, "decay", "k=0.4", loss=loss)
        assert result.parameters == pytest.approx(fixed.parameters, rel=1e-7)

    def test_dates_give_the_same_curve(self, loss):
        dated, plain = fit(X + 46000, Y, "decay", loss=loss), fit(X, Y, "decay", loss=loss)
        assert predict(dated, X + 46000) == pytest.approx(predict(plain, X))

    def test_a_long_curve_with_heavy_tails(self, loss):
        random = np.random.default_rng(4)
        x = random.uniform(0, 14, 20_000)
        y = 1 + 5 * np.exp(-0.3 * x) + 0.05 * random.standard_cauchy(len(x))
        assert fit(x, y, "decay", loss=loss).parameters == pytest.approx([1, 5, 0.3], rel=5e-3)
