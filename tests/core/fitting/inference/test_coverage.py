"""95% limits hold the truth about 95% of the time."""

from typing import NamedTuple

import numpy as np
import pytest

from tests.fits import ask, numbers, stat


class Case(NamedTuple):
    model: str
    parameters: tuple
    curve: object
    x: np.ndarray
    sd: object
    new_x: float
    trials: int
    weights: object = None
    options: str = ""
    constraints: str | None = None


EVEN = np.linspace(1, 10, 8)
CASES = {
    "parabola": Case(
        "poly2", (1, 2, 0.1), lambda x: 1 + 2 * x + 0.1 * x**2, EVEN, lambda x: 0.3, 4, 600
    ),
    "weighted": Case(
        "linear",
        (0.1, 2),
        lambda x: 0.1 + 2 * x,
        np.geomspace(1, 100, 7),
        lambda x: 0.1 * x,
        20,
        600,
        weights="1/x^2",
    ),
    "known sigma": Case(
        "linear",
        (1, 2),
        lambda x: 1 + 2 * x,
        EVEN[:4],
        lambda x: 0.05 * x,
        3,
        600,
        weights=0.05 * EVEN[:4],
        options="sigma=TRUE; new_sigma=0.15",
    ),
    "through a point": Case(
        "poly2",
        (1, 2, 0.1),
        lambda x: 1 + 2 * x + 0.1 * x**2,
        EVEN,
        lambda x: 0.3,
        4,
        300,
        constraints="f(10)=31",
    ),
    "decay": Case(
        "decay", (1, 8, 0.4), lambda x: 1 + 8 * np.exp(-0.4 * x), EVEN, lambda x: 0.05, 3, 300
    ),
    "dose-response": Case(
        "4pl",
        (5, 95, 2, 1.2),
        lambda x: 5 + 90 / (1 + (2 / x) ** 1.2),
        np.geomspace(0.02, 200, 12),
        lambda x: 2,
        3,
        300,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_coverage(name):
    case, rng = CASES[name], np.random.default_rng(2)
    true_y, hits = case.curve(case.new_x), []

    def holds(function, y, question, interval, truth):
        options = f"{case.options}; interval={interval}"
        grid = ask(function, y, case.x, case.model, question, **rest, options=options)
        [[_, lower, upper]] = numbers(grid)
        return lower <= truth <= upper

    rest = {"weights": case.weights, "constraints": case.constraints}
    for _ in range(case.trials):
        y = case.curve(case.x) + case.sd(case.x) * rng.normal(size=len(case.x))
        reading = true_y + case.sd(case.new_x) * rng.normal()
        lower, upper = (
            stat(y, case.x, case.model, side, **rest, options=case.options)
            for side in ("lower", "upper")
        )
        hits.append(
            [
                *((lower <= case.parameters) & (case.parameters <= upper)),
                holds("FIT_PREDICT", y, case.new_x, "confidence", true_y),
                holds("FIT_PREDICT", y, case.new_x, "prediction", reading),
                holds("FIT_INVERSE", y, reading, "prediction", case.new_x),
            ]
        )
    shares = np.mean(hits, axis=0)
    assert shares == pytest.approx(0.95, abs=3 * np.sqrt(0.95 * 0.05 / case.trials))
