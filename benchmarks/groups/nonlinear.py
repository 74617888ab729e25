"""Nonlinear fits with no starting values, beside peers that are given good ones."""

import contextlib
import itertools
import json
import re
import statistics
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import lmfit
import numpy as np
from scipy.optimize import curve_fit

import xlfit
from benchmarks.timing import DATA, Row, compare

_NUMPY = {"EXP": np.exp, "COS": np.cos, "SIN": np.sin, "ATAN": np.arctan, "PI": lambda: np.pi}
_SERIAL = itertools.count()


def rows() -> Iterator[Row]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield from _nist()
        yield _plate("384 dose-response curves")
        yield _plate("384 dose-response curves, with gaps", gaps=0.05)
        yield _plate("384 dose-response curves, a fifth inactive", inactive=0.2)
        yield _plate("384 dose-response curves in triplicate", replicates=3)
        yield from _long_curves()


def _answering(name: str, *arguments: Any) -> Callable[[], object]:
    first = xlfit.call(name, *arguments)[0][0]
    assert not isinstance(first, xlfit.CellError), first
    return lambda: xlfit.call(name, *arguments)


def _nist() -> Iterator[Row]:
    sets = [json.loads(path.read_text()) for path in sorted(DATA.glob("nist-nonlinear/*.json"))]
    for first, start in itertools.product((False, True), ("start1", "start2")):
        timed = [_nist_set(each, start, first) for each in sets]
        yield Row(
            f"NLFIT_LS, median of {len(sets)} NIST sets, no start" + ", a new formula" * first,
            statistics.median(row.ours for row in timed),
            f"lmfit.minimize from NIST's {start}",
            statistics.median(row.peer for row in timed),
            target=0.5,
        )


def _nist_set(problem: dict[str, Any], start: str, first: bool) -> Row:
    x, y = np.array(problem["x"], float), np.array(problem["y"], float)
    y = y if problem["response"] == "y" else np.log(y)
    code = compile(problem["model"].replace("^", "**"), problem["name"], "eval")
    scope = _NUMPY | {"x": x[:, 0], "x1": x[:, 0], "x2": x[:, -1]}
    values = {f"b{index + 1}": float(value) for index, value in enumerate(problem[start])}

    def peer() -> object:
        return lmfit.minimize(
            lambda parameters: eval(code, scope, parameters.valuesdict()) - y,
            lmfit.create_params(**values),
            nan_policy="propagate",
        )

    template = re.sub(r"b\d", r"\g<0>_{0}", problem["model"])

    def with_new_names() -> object:
        return xlfit.call("NLFIT_LS", y, x, template.format(next(_SERIAL)))

    ours = with_new_names if first else _answering("NLFIT_LS", y, x, problem["model"])
    return compare(problem["name"], ours, "lmfit", peer, budget=0.1)


def _four_parameter(x: Any, bottom: Any, top: Any, ec50: Any, hill: Any) -> Any:
    return bottom + (top - bottom) / (1 + (ec50 / x) ** hill)


def _plate(job: str, gaps: float = 0, inactive: float = 0, replicates: int = 1) -> Row:
    random = np.random.default_rng(384)
    doses = 1e-5 / 3.0 ** np.arange(10)
    truth = random.uniform([0, 90, -8.2, 0.7], [10, 110, -6.0, 1.8], (384, 4))
    truth[:, 2] = 10 ** truth[:, 2]
    truth[::2, 3] *= -1
    truth[: int(384 * inactive), 2] = 1e-3
    y = _four_parameter(doses[:, None], *truth.T) + random.normal(0, 3, (replicates, 10, 384))
    kept = random.random(y.shape) >= gaps
    labels = [f"compound {number}" for number in range(384)] * replicates
    cells = [labels, *np.hstack(list(np.where(kept, y, None))).tolist()]
    every = np.broadcast_to(doses, y.shape[:2])
    curves = [(every[kept[..., at]], y[..., at][kept[..., at]]) for at in range(384)]

    def peer() -> None:
        for (x, response), start in zip(curves, truth, strict=True):
            with contextlib.suppress(RuntimeError):
                curve_fit(_four_parameter, x, response, start)

    ours = _answering("FIT_EACH", cells, ["dose", *doses.tolist()], "4pl")
    return compare(f"FIT_EACH, {job}", ours, "a loop of curve_fit from the truth", peer, target=3)


def _long_curves() -> Iterator[Row]:
    def decay(x: Any, plateau: Any, span: Any, k: Any) -> Any:
        return plateau + span * np.exp(-k * x)

    def peak(x: Any, height: Any, center: Any, sd: Any, base: Any, slope: Any) -> Any:
        return height * np.exp(-(((x - center) / sd) ** 2) / 2) + base + slope * x

    random = np.random.default_rng(0)
    x = random.uniform(0, 10, 1_000_000)
    for label, model, function, truth in [
        ("a decay", "decay", decay, [1, 5, 0.7]),
        ("a peak on a slope", "h*exp(-((x-c)/s)^2/2)+b+m*x", peak, [4, 6, 0.3, 1, 0.2]),
    ]:
        y = function(x, *truth) + random.normal(0, 0.1, len(x))
        yield compare(
            f"NLFIT_LS, {label}, 1,000,000 rows",
            _answering("NLFIT_LS", y, x, model),
            "curve_fit from within 10% of the truth",
            partial(
                curve_fit, function, x, y, np.array(truth) * random.uniform(0.9, 1.1, len(truth))
            ),
        )
