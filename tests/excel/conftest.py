import pytest

from tests.excel.com import FakeWindows
from tests.excel.host import running
from xlfit.cli import main

# They change the user's installation, so .ci/windows alone runs them, by naming the folder.
collect_ignore = ["windows"]


@pytest.fixture(scope="session")
def addin(tmp_path_factory):
    path = tmp_path_factory.mktemp("built") / "xlfit.xlam"
    assert main(["addin", "-o", str(path)]) == 0
    return path


@pytest.fixture
def excel(addin):
    with running(addin, FakeWindows()) as excel:
        yield excel
