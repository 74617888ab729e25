"""Checks of the add-in's set-up. Each failure is one that xlwings' users report, with its fix."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from xlfit.excel.build import is_current
from xlfit.excel.places import Places, find_library, library_name

_REINSTALL = "Close Excel and run install.cmd again."
_CLASS_NOT_REGISTERED = "-2147221164"
_STORE_OFFICE = "Microsoft.Office.Desktop_8wekyb3d8bbwe"
_COMPATIBILITY = r"Software\Microsoft\Windows NT\CurrentVersion\AppCompatFlags\Layers"
_SECURITY = (
    r"Software\Microsoft\Office\16.0\Excel\Security",
    r"Software\Policies\Microsoft\Office\16.0\Excel\Security",
)
_LIBRARIES = "numpy, scipy.linalg, scipy.special, daqp, piqp"
_PATIENCE_SECONDS = 180


@dataclass(frozen=True)
class Finding:
    what: str
    fix: str = ""
    """Empty if all is well."""

    def __str__(self) -> str:
        return f"PROBLEM  {self.what}\n    Fix: {self.fix}" if self.fix else f"ok       {self.what}"


def examine(places: Places) -> Iterator[Finding]:
    """What the files and Windows' settings show. Nothing is started, and nothing is changed."""
    yield _addin(places.addin)
    interpreter = places.interpreter()
    yield _interpreter(places, interpreter)
    if interpreter and interpreter.is_file():
        yield _libraries(interpreter)
    yield from _onedrive(filter(None, (interpreter, places.addin)))
    yield from _generated_cache()
    yield from _store_programs()
    yield from _administrators_only(interpreter)
    yield from _trust_center()


def try_out(interpreter: Path) -> Iterator[Finding]:
    """Run the add-in's interpreter, a layer at a time, as far as the first failure."""
    layers = (
        ("Python starts", "import xlfit.excel.server", _REINSTALL),
        (
            "pywin32 loads",
            "import pywintypes, pythoncom, win32api, win32com.client",
            f'Run "{interpreter}" -m pip install --force-reinstall pywin32, and remove any '
            "pywintypes or pythoncom DLL that another Python left in System32.",
        ),
        (
            "The numerical libraries load",
            f"import {_LIBRARIES}",
            "Run uninstall.cmd and then install.cmd. If a DLL fails to load, install Microsoft's "
            "Visual C++ Redistributable.",
        ),
    )
    for what, code, fix in layers:
        worked, output = _run(interpreter, "-c", code)
        yield Finding(f"{what}.") if worked else Finding(f"{what}: no. {output}", fix)
        if not worked:
            return
    worked, output = _run(interpreter, "-m", "xlfit.excel.probe", str(interpreter))
    if worked and output == "1.000000 2.000000":
        yield Finding("A fit through xlwings' DLL and COM is right.")
    elif _CLASS_NOT_REGISTERED in output:
        yield Finding(
            f"COM cannot reach Python. {output}",
            "Run neither Excel nor Python as administrator. If that is so already, ask your IT "
            "department whether security software blocks COM servers.",
        )
    else:
        yield Finding(f"A fit through xlwings' DLL and COM failed. {output}", _REINSTALL)


def _run(interpreter: Path, *arguments: str) -> tuple[bool, str]:
    """Whether it succeeded, and the last line that it wrote."""
    try:
        done = subprocess.run(
            [interpreter, "-I", "-X", "utf8", *arguments], stdin=subprocess.DEVNULL,
            capture_output=True, encoding="utf-8", errors="replace", timeout=_PATIENCE_SECONDS,
        )  # fmt: skip
    except (OSError, subprocess.TimeoutExpired) as error:
        return False, str(error)
    output = done.stderr if done.returncode else done.stdout
    return done.returncode == 0, output.strip().rpartition("\n")[2]


def _addin(addin: Path) -> Finding:
    if not addin.is_file():
        return Finding(f"The add-in is not at {addin}.", "Run install.cmd, or: xlfit install")
    if not is_current(addin):
        return Finding(
            "The add-in is of another version than this Python package, or is damaged.",
            "Close Excel and run: xlfit install",
        )
    return Finding(f"The add-in is at {addin}, and matches this package.")


def _interpreter(places: Places, interpreter: Path | None) -> Finding:
    fix = "Run install.cmd, or: xlfit install"
    if interpreter is None:
        return Finding(f"No interpreter is set by its full path in {places.settings}.", fix)
    if interpreter.is_dir():
        return Finding(f"The interpreter is set to a folder, {interpreter}.", fix)
    if not interpreter.is_file():
        return Finding(f"The interpreter {interpreter} does not exist.", fix)
    if not interpreter.parent.samefile(Path(sys.executable).parent):
        return Finding(
            f"The add-in uses {interpreter}, and this is another Python.",
            f'To check that one, run "{interpreter}" -m xlfit doctor. To use this one, run: '
            "xlfit install",
        )
    return Finding(f"The interpreter is {interpreter}.")


def _libraries(interpreter: Path) -> Finding:
    missing = [library_name(bits) for bits in (32, 64) if not find_library(interpreter, bits)]
    if missing:
        return Finding(
            f"{' and '.join(missing)} must be beside the interpreter or one folder up.",
            "If a virus scanner has quarantined it, allow it there. " + _REINSTALL,
        )
    return Finding("xlwings' DLLs are in place, for 32-bit and 64-bit Excel.")


def _onedrive(paths: Iterable[Path]) -> Iterator[Finding]:
    # A workbook's own path is never used, so workbooks may be anywhere.
    names = ("OneDrive", "OneDriveConsumer", "OneDriveCommercial")
    roots = [root for root in map(os.environ.get, names) if root]
    for path in paths:
        if any(map(path.is_relative_to, roots)):
            yield Finding(
                f"{path} is in OneDrive, which may take files off this disk.",
                'Mark its folder "Always keep on this device", or move it out: install.cmd puts '
                "Python in the folder that XLFIT_ENV names.",
            )


def _generated_cache() -> Iterator[Finding]:
    # Cleaners of the temporary folder delete old files and leave their folders, which pywin32
    # then imports as empty packages.
    cache = Path(tempfile.gettempdir()) / "gen_py"
    packages = (folder for folder in cache.glob("*/*-*x*x*") if folder.is_dir())
    if not all((folder / "__init__.py").is_file() for folder in packages):
        yield Finding("pywin32's gen_py cache is damaged.", f"Delete the folder {cache}.")


def _store_programs() -> Iterator[Finding]:
    local = os.environ.get("LOCALAPPDATA")
    if local and Path(local, "Microsoft", "WindowsApps", _STORE_OFFICE).is_dir():
        yield Finding(
            f"Excel is from the Microsoft Store, and gives COM error {_CLASS_NOT_REGISTERED}.",
            "Uninstall that Office, and install the ordinary one from your Microsoft account.",
        )
    if "WindowsApps" in Path(sys.base_prefix).parts:
        yield Finding(
            "Python is from the Microsoft Store, and Excel cannot see the files that it installs.",
            "Install Python from python.org, and run install.cmd again.",
        )


def _administrators_only(interpreter: Path | None) -> Iterator[Finding]:
    for program, flags in _registry_values(_COMPATIBILITY):
        is_ours = program.endswith("\\excel.exe") or program == str(interpreter).lower()
        if is_ours and "RUNASADMIN" in str(flags):
            yield Finding(
                f"{program} is set to run as administrator, which can give COM error "
                f"{_CLASS_NOT_REGISTERED}.",
                'Clear "Run this program as an administrator" in its Properties, Compatibility.',
            )


def _trust_center() -> Iterator[Finding]:
    blocks = (
        ("", "requireaddinsig", "Require Application Add-ins to be signed", "Add-ins"),
        ("", "disablealladdins", "Disable all Application Add-ins", "Add-ins"),
        (r"\Trusted Locations", "alllocationsdisabled", "Disable all Trusted Locations",
         "Trusted Locations"),
    )  # fmt: skip
    for subkey, name, label, page in blocks:
        if any((name, 1) in _registry_values(key + subkey) for key in _SECURITY):
            yield Finding(
                f'Excel\'s setting "{label}" is on, and can keep the add-in from running.',
                f"Clear it in File, Options, Trust Center, {page}, or ask your IT department to.",
            )


def _registry_values(key: str) -> list[tuple[str, object]]:
    """A key's values for this user and for the machine, with their names in lower case."""
    values: list[tuple[str, object]] = []
    if sys.platform == "win32":
        import winreg

        for hive in (winreg.HKEY_CURRENT_USER, winreg.HKEY_LOCAL_MACHINE):
            # OSError is both a missing key and the end of its values.
            with suppress(OSError), winreg.OpenKey(hive, key) as opened:
                for index in count():
                    name, value, _ = winreg.EnumValue(opened, index)
                    values.append((name.lower(), value))
    return values
