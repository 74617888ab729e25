import numpy as np
from threadpoolctl import threadpool_info

import xlfit
from xlfit.core.qp.threads import suitable_threads


def counts():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


def test_threads_are_limited_only_while_solving():
    xlfit.solve_qp([[1.0]])
    before = counts()
    with suitable_threads(200):
        assert set(counts()) <= {1}
    assert xlfit.solve_qp(np.eye(200), -np.ones(200)).x.tolist() == [1] * 200
    assert counts() == before
