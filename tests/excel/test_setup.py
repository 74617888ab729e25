"""Installing, and the doctor's checks of files. tests/excel/windows runs both for real."""

import locale
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest
from pyopenvba.exceptions import VBARuntimeError
from pyopenvba.interpreter import VBAObject

from tests.excel.com import to_python, to_vba
from tests.excel.host import without_spills
from xlfit import InputError
from xlfit.cli import main
from xlfit.excel import doctor, sources, trial
from xlfit.excel.installation import install, uninstall
from xlfit.excel.places import Places, library_name
from xlfit.sheet.registry import functions


@pytest.fixture
def python(tmp_path, monkeypatch):
    """An environment with xlwings' DLLs, which the doctor takes for its own."""
    python = tmp_path / "Zoë Müller" / "env" / "Scripts" / "python.exe"
    python.parent.mkdir(parents=True)
    for path in (python, *(python.parents[1] / library_name(bits) for bits in (32, 64))):
        path.touch()
    monkeypatch.setattr(sys, "executable", str(python))
    return python


@pytest.fixture
def places(tmp_path, python, monkeypatch):
    for name in ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(python.parents[2]))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    places = Places.of_this_user()
    install(places, python)
    return places


def problem(places):
    (finding,) = (finding for finding in doctor.examine(places) if finding.fix)
    return f"{finding.what} {finding.fix}"


def test_install_writes_the_addin_and_the_interpreter(places, python, addin):
    assert places.addin == python.parents[2] / "Microsoft/Excel/XLSTART/xlfit.xlam"
    assert places.addin.read_bytes() == addin.read_bytes()
    assert places.interpreter() == python
    assert not any(finding.fix for finding in doctor.examine(places))


def test_uninstall_leaves_other_files(places):
    theirs = places.addin.with_name("PERSONAL.XLSB")
    theirs.touch()
    assert uninstall(places) == [places.addin, places.settings]
    assert uninstall(places) == [] and theirs.exists()
    assert [f.fix for f in doctor.examine(places)] == ["Run install.cmd, or: xlfit install"] * 2


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has short names")
def test_a_path_outside_the_code_page_is_refused_and_the_settings_kept(places, python, monkeypatch):
    before = places.settings.read_bytes()
    monkeypatch.setattr(locale, "getencoding", lambda: "cp1251")
    with pytest.raises(InputError, match="XLFIT_ENV"):
        install(places, python)
    assert places.settings.read_bytes() == before


def test_a_missing_dll(places, python):
    (python.parents[1] / library_name(32)).unlink()
    assert library_name(32) in problem(places) and "quarantined" in problem(places)
    with pytest.raises(InputError, match=r"install\.cmd"):
        install(places, python)


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("", "No interpreter"),
        ("python", "No interpreter"),
        ("{0}", "a folder"),
        ("{0}/no", "exist"),
    ],
)
def test_a_bad_interpreter(places, python, setting, words):
    line = f'"INTERPRETER_WIN","{setting.format(python.parent)}"'
    places.settings.write_text(line, locale.getencoding())
    assert words in problem(places)


def test_another_python(places, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python.exe"))
    assert "another Python" in problem(places)


def test_a_stale_addin(places, monkeypatch):
    monkeypatch.setattr(sources, "stamp", lambda: "of a later release")
    assert "another version" in problem(places)


def test_a_damaged_gen_py_cache(places, tmp_path):
    package = tmp_path / "gen_py" / "3.11" / "00020813-0000-0000-C000-000000000046x0x1x9"
    (package / "__pycache__").mkdir(parents=True)
    assert f"Delete the folder {tmp_path / 'gen_py'}" in problem(places)
    (package / "__init__.py").touch()
    assert not any(finding.fix for finding in doctor.examine(places))


def test_excel_from_the_store(places, python):
    (python.parents[2] / "Microsoft/WindowsApps/Microsoft.Office.Desktop_8wekyb3d8bbwe").mkdir(
        parents=True
    )
    assert "-2147221164" in problem(places) and "Uninstall that Office" in problem(places)


def test_python_from_the_store(places, monkeypatch):
    monkeypatch.setattr(sys, "base_prefix", str(Path("Program Files", "WindowsApps", "Python")))
    assert "python.org" in problem(places)


def test_python_in_onedrive(places, python, monkeypatch):
    monkeypatch.setenv("OneDrive", str(python.parents[1]))
    assert "Always keep on this device" in problem(places)


def test_an_interpreter_that_cannot_run(python):
    (finding,) = doctor.try_out(python)
    assert finding.what.startswith("Python starts: no.") and "install.cmd" in finding.fix


def test_a_server_that_com_cannot_reach(python, monkeypatch):
    refusal = (False, "OSError: Could not activate Python COM server, hr = -2147221164")
    monkeypatch.setattr(
        doctor, "_run", lambda _, flag, *rest: refusal if flag == "-m" else (True, "")
    )
    assert "administrator" in list(doctor.try_out(python))[-1].fix


@pytest.mark.parametrize("command", ["install", "uninstall", "doctor"])
def test_other_systems_are_told_what_they_have(command, monkeypatch, capsys):
    monkeypatch.setattr("xlfit.excel.commands.sys", SimpleNamespace(platform="darwin"))
    assert main([command]) == 2
    assert "needs Excel for Windows" in capsys.readouterr().err


class Com:
    """One of the model's objects, as pywin32 presents Excel's."""

    METHODS = ("Add", "Range", "Calculate")

    def __init__(self, target):
        vars(self)["target"] = target

    def __getattr__(self, name):
        def get(*arguments):
            try:
                result = self.target.vba_get(name, arguments)
            except VBARuntimeError:
                raise AttributeError(name) from None
            return Com(result) if isinstance(result, VBAObject) else to_python(result)

        return get if name in self.METHODS else get()

    def __setattr__(self, name, value):
        self.target.vba_set(name, to_vba(value))


@pytest.mark.parametrize("version", [nullcontext, without_spills])
def test_the_trial_in_excel_passes_on_a_sound_addin(excel, version):
    with version():
        findings = list(trial.try_examples(Com(excel.book)))
    assert [f.what for f in findings if f.fix] == [] and len(findings) == len(functions())


def test_the_trial_in_excel_fails_on_a_broken_one(excel):
    excel.windows.launch_error = "no Python"
    findings = list(trial.try_examples(Com(excel.book)))
    assert all("gave #VALUE!" in finding.what and finding.fix for finding in findings)
