"""The xlwings entry point: reading cells, and starting up.

Both sides run through xlwings' own `call_udf`, on the tuples that pywin32 makes of a range.
"""

import subprocess
import sys
from collections.abc import Iterator
from unittest import mock

import numpy as np

from benchmarks.timing import Row, compare
from tests.excel.pywin32 import call_udf, com_server


def rows() -> Iterator[Row]:
    com_server()
    import xlwings

    from xlfit.excel import udfs

    @xlwings.func
    @xlwings.arg("ys", np.array, ndim=1)
    @xlwings.arg("xs", np.array, ndim=1)
    def stock(ys, xs, degree):
        return np.polyfit(xs, ys, int(degree))[::-1, None] if degree else 0.0

    globals()["stock"] = stock
    generator = np.random.default_rng(0)
    for count, degree in ((100_000, 0), (100_000, 3), (50, 3)):
        xs = generator.uniform(0, 10, count)
        ys = np.sin(xs) + generator.normal(0, 0.1, count)
        cells = (*(tuple((value,) for value in v.tolist()) for v in (ys, xs)), float(degree))
        # With degree 0 each side stops once it has its arrays.
        call = udfs.call if degree else lambda *_: [[0.0]]
        with mock.patch.object(udfs, "call", call):
            yield compare(
                f"{'A cubic through' if degree else 'Read'} {count:,} × 2 cells",
                lambda cells=cells: call_udf("POLYFIT_LS", *cells),
                "xlwings' numpy converter" + (", numpy.polyfit" if degree else ""),
                lambda cells=cells: call_udf("stock", *cells, module=__name__),
                target=None if degree else 3,
            )
    yield compare(
        "Import the UDF module, as a new process",
        lambda: _start("xlfit.excel.udfs"),
        "xlwings alone",
        lambda: _start("xlwings"),
        target=0.5,
        budget=5,
    )


def _start(module: str) -> None:
    # xlwings imports pandas if it is there, which it is not in the add-in's environment.
    code = f"import sys; sys.modules['pandas'] = None; import {module}"
    subprocess.run([sys.executable, "-c", code], check=True)
