"""Shorthand for the tests of nonlinear fits."""

import numpy as np

from xlfit.core.fitting.models import resolve_model
from xlfit.core.fitting.nonlinear import fit_nonlinear
from xlfit.core.fitting.result import Observations, Settings

_NUMPY = {
    "exp": np.exp, "ln": np.log, "log10": np.log10, "sqrt": np.sqrt, "abs": np.abs, "pi": np.pi,
    "sin": np.sin, "cos": np.cos, "atan": np.arctan, "sinh": np.sinh, "cosh": np.cosh,
    "tanh": np.tanh,
}  # fmt: skip


def columns(x):
    return np.array(x, float).reshape(len(x), -1)


def evaluate(formula, x, values):
    """By Python's own reading of the formula, which is independent of ours."""
    x = columns(x)
    scope = {"x": x[:, 0]} | {f"x{index + 1}": column for index, column in enumerate(x.T)}
    with np.errstate(all="ignore"):
        return eval(formula.replace("^", "**"), _NUMPY, scope | values)


def fit(x, y, model, constraints="", weights=None, starts=None, **settings):
    data = Observations(columns(x), np.array(y, float), weights)
    return fit_nonlinear(
        data,
        resolve_model(model, data.x.shape[1]),
        Settings(
            constraints=(constraints,) if constraints else (),
            starts=tuple((starts or {}).items()),
            **settings,
        ),
    )


def named(result):
    return dict(zip(result.names, result.parameters, strict=True))


def predict(result, x, derivative=0):
    return result.curve.evaluate(columns(x), derivative)


def standard_errors(result):
    variance = result.rss / (len(result.data.y) - result.free)
    return np.hypot.reduce(result.curve.parameter_factor(), axis=1) * np.sqrt(variance)


def noise(size, sd, seed=0):
    return np.random.default_rng(seed).normal(0, sd, size)
