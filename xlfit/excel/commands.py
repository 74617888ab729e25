"""`xlfit addin`, `install`, `uninstall` and `doctor`."""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path

from xlfit.core.atomic import atomic_write
from xlfit.core.errors import InputError
from xlfit.excel import installation
from xlfit.excel.build import build_addin
from xlfit.excel.doctor import Finding, examine, try_out
from xlfit.excel.places import ADDIN_NAME, Places

PROBLEMS_FOUND = 1


def addin(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, default=Path(ADDIN_NAME), metavar="FILE",
        help="the file to write (default: %(default)s)",
    )  # fmt: skip
    parser.set_defaults(run=_addin)


def install(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_install)


def uninstall(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_uninstall)


def doctor(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--excel", action="store_true", help="also start Excel, and try each function's example"
    )
    parser.set_defaults(run=_doctor)


def _addin(arguments: argparse.Namespace) -> int:
    if arguments.output.suffix.lower() != ".xlam":
        raise InputError(f"An add-in's name must end in .xlam, as in -o {ADDIN_NAME}.")
    with atomic_write(arguments.output) as file:
        file.write(build_addin())
    print(f"Wrote {arguments.output}")
    return 0


def _install(_: argparse.Namespace) -> int:
    places = _places()
    installation.install(places, Path(sys.executable))
    print(f"Installed {places.addin}\nStart Excel, and look for the xlfit tab.")
    return 0


def _uninstall(_: argparse.Namespace) -> int:
    removed = installation.uninstall(_places())
    print("\n".join(f"Removed {path}" for path in removed) or "The add-in was not installed.")
    return 0


def _doctor(arguments: argparse.Namespace) -> int:
    places = _places()
    problems = _report(examine(places))
    interpreter = places.interpreter()
    if interpreter and interpreter.is_file():
        problems += _report(try_out(interpreter))
    if arguments.excel and places.addin.is_file():
        from xlfit.excel.trial import try_in_excel

        problems += _report(try_in_excel(places.addin))
    print(f"Problems found: {problems}." if problems else "No problem found.")
    return PROBLEMS_FOUND if problems else 0


def _report(findings: Iterable[Finding]) -> int:
    """Print each as it comes, and count the problems."""
    problems = 0
    for finding in findings:
        print(finding, flush=True)
        problems += bool(finding.fix)
    return problems


def _places() -> Places:
    if sys.platform != "win32":
        raise InputError(
            "The add-in needs Excel for Windows; on this system, use xlfit recalc, xlfit fit or "
            "the Python functions."
        )
    return Places.of_this_user()
