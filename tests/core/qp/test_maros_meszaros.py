import numpy as np
import pytest

import xlfit
from tests.core.qp.problems import Case, rescaled


def programmes(shared_data):
    paths = sorted((shared_data / "maros-meszaros").glob("*.npz"))
    assert len(paths) == 62
    for path in paths:
        with np.load(path) as data:
            arrays = [data[key] for key in ("Q", "R", "A", "b", "Aeq", "beq", "lower", "upper")]
            case = Case(*arrays, np.ones(len(data["R"])))
            yield path.stem, case, float(data["objective"]), float(data["constant"])


def assert_solves(name, case, x, objective, constant):
    assert case.objective(x) + constant == pytest.approx(objective, rel=1e-9, abs=1e-9), name
    assert (case.a @ x - case.b <= 1e-9 * (1 + np.abs(case.b))).all(), name
    assert (np.abs(case.e @ x - case.f) <= 1e-9 * (1 + np.abs(case.f))).all(), name
    assert (np.maximum(case.lower - x, x - case.upper) <= 1e-15 * np.abs(x)).all(), name


def test_all_62_through_the_worksheet_function(shared_data):
    for name, case, objective, constant in programmes(shared_data):
        grid = xlfit.call("QP_SOLVE", *case.arguments)
        assert len(grid) == len(case.c), (name, grid)
        assert_solves(name, case, np.ravel(grid), objective, constant)


def test_all_62_in_other_units(shared_data):
    for name, case, objective, constant in programmes(shared_data):
        other = rescaled(np.random.default_rng(0), case)
        assert_solves(name, case, other.solve().x / other.x, objective, constant)
