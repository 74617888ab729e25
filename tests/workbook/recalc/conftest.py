import shutil
import subprocess

import pytest

from tests.support import require


@pytest.fixture
def path(tmp_path):
    return tmp_path / "book.xlsx"


@pytest.fixture(scope="session")
def libreoffice(tmp_path_factory):
    """A function that opens a workbook in LibreOffice and saves it again."""
    require(shutil.which("soffice"), "LibreOffice is not installed")
    profile = tmp_path_factory.mktemp("profile").as_uri()

    def convert(path):
        folder = path.parent / "libreoffice"
        command = ["soffice", f"-env:UserInstallation={profile}", "--headless", "--convert-to"]
        subprocess.run([*command, "xlsx", "--outdir", folder, path], check=True, timeout=300)
        return folder / path.name

    return convert
