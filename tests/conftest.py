import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None,
    suppress_health_check=[HealthCheck.too_slow],
)  # fmt: skip
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of reference data, which is read in place."""
    if not DATA.is_dir():
        reason = "the reference data is not in ../shared/data"
        if os.environ.get("XLFIT_NO_SKIPS"):
            pytest.fail(reason)
        pytest.skip(reason)
    return DATA
