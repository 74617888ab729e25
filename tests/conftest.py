from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support import require

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None,
    suppress_health_check=[HealthCheck.too_slow],
)  # fmt: skip
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of reference data, which is read in place."""
    require(DATA.is_dir(), "the reference data is not in ../shared/data")
    return DATA
