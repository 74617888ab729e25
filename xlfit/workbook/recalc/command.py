"""`xlfit recalc`."""

import argparse
import datetime as dt
import glob
import json
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from xlfit.core.errors import InputError
from xlfit.sheet.numerals import read_number
from xlfit.sheet.values import Cell
from xlfit.workbook.recalc.changes import NewValue
from xlfit.workbook.recalc.formula.pattern import QUOTED
from xlfit.workbook.recalc.jobs import Job, Report, Status, run_jobs

_ASSIGNMENT = re.compile(rf"((?:{QUOTED}!)?[^=]+)=(.*)", re.S)
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?)?")
# A workbook's text must not be able to move the cursor or break a line.
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]")


def recalc(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("books", nargs="+", metavar="BOOK", help="an .xlsx or .xlsm file")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "-o", "--output", metavar="OUT",
        help="the file to write, which may be BOOK, or a folder; without it, print the results",
    )  # fmt: skip
    mode.add_argument("--check", action="store_true", help="fail if stored values are stale")
    parser.add_argument(
        "--set", action="append", default=[], metavar="Sheet!A1=VALUE", dest="changes",
        help="first set a cell or a defined name; a leading ' keeps VALUE as text",
    )  # fmt: skip
    parser.add_argument(
        "--keep-unsupported", action="store_true",
        help="keep the stored values of cells that cannot be computed, and list them",
    )  # fmt: skip
    parser.add_argument(
        "--jobs", type=int, default=os.cpu_count() or 1, metavar="N",
        help="how many workbooks at once; by default, one for each processor",
    )  # fmt: skip
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.epilog = (
        "Exit status: 0 done; 1 stale values under --check; 2 a file or an option was refused; "
        "3 a cell cannot be computed."
    )
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> int:
    if arguments.jobs < 1:
        raise InputError("--jobs must be at least 1.")
    changes = dict(map(_assignment, arguments.changes))
    paths = list(dict.fromkeys(path for word in arguments.books for path in _paths(word)))
    wants_results = arguments.json or not (arguments.output or arguments.check)
    jobs = [
        Job(path, output, changes, arguments.keep_unsupported, arguments.check, wants_results)
        for path, output in zip(paths, _outputs(paths, arguments.output), strict=True)
    ]
    reports = run_jobs(jobs, arguments.jobs)
    if arguments.json:
        print(json.dumps({"workbooks": list(map(_as_json, reports))}, default=_error_as_json))
    for report in reports:
        if not arguments.json:
            sys.stdout.writelines(map(_line, _results(report, titled=len(reports) > 1)))
            sys.stdout.flush()
        sys.stderr.writelines(_line(f"{report.job.path}: {note}") for note in _notes(report))
    return max(report.status for report in reports)


def _assignment(text: str) -> tuple[str, NewValue]:
    match = _ASSIGNMENT.fullmatch(text)
    if match is None:
        raise InputError(f"--set {text[:60]} has no value; write it as Sheet1!A1=3.")
    target, value = match.groups()
    if value.startswith("'"):
        return target, value[1:]
    if value.upper() in ("", "TRUE", "FALSE"):
        return target, value.upper() == "TRUE" if value else None
    try:
        number = dt.datetime.fromisoformat(value) if _DATE.fullmatch(value) else read_number(value)
    except ValueError:
        raise InputError(
            f"--set {text[:60]} is ambiguous; write 1234.5 or 2030-12-31, or lead text with '."
        ) from None
    return target, value if number is None else number


def _paths(word: str) -> list[Path]:
    """Windows' shells leave wildcards to the program. Excel's lock files start with `~$`."""
    found = [] if Path(word).exists() else sorted(map(Path, glob.glob(word)))  # noqa: PTH207
    return [path for path in found if not path.name.startswith("~$")] or [Path(word)]


def _outputs(paths: Sequence[Path], output: str | None) -> Sequence[Path | None]:
    if output is None:
        return [None] * len(paths)
    place = Path(output)
    if len(paths) == 1 and not (place.is_dir() or output.endswith(("/", os.sep))):
        return [place]
    if not place.is_dir() and (place.exists() or place.suffix.lower() in (".xlsx", ".xlsm")):
        raise InputError(f"Several workbooks go to a folder, and {output} is not one.")
    name, count = Counter(path.name.casefold() for path in paths).most_common(1)[0]
    if count > 1:
        raise InputError(f"Two workbooks are named {name}, and one would replace the other.")
    place.mkdir(parents=True, exist_ok=True)
    return [place / path.name for path in paths]


def _results(report: Report, titled: bool) -> Iterator[str]:
    job = report.job
    if titled and report.results:
        yield f"# {job.path}"
    for cells, formula, rows in report.results:
        if len(rows) == len(rows[0]) == 1:
            yield f"{cells}\t{formula}\t{_shown(rows[0][0])}"
        else:
            yield f"{cells}\t{formula}"
            yield from ("\t" + "\t".join(map(_shown, row)) for row in rows)
    for cell, stored, fresh in report.stale:
        old, new = ("empty" if value is None else _shown(value) for value in (stored, fresh))
        yield f"{job.path}: {cell} is stale: stored as {old}, but now {new}."
    if report.status is Status.OK and job.output:
        yield f"Wrote {job.output}"
    elif report.status is Status.OK and job.check:
        yield f"{job.path}: The {'other ' * bool(report.unsupported)}stored values are up to date."
    elif report.status is Status.OK and not (report.results or report.unsupported):
        yield f"{job.path}: There are no formulas."


def _notes(report: Report) -> Iterator[str]:
    if report.refusal:
        yield report.refusal
    yield from (f"{cell} {code} {reason}" for cell, code, reason in report.errors)
    yield from map(str, report.unsupported)
    if report.status is Status.UNSUPPORTED:
        yield "Nothing was written; --keep-unsupported keeps the stored values of these cells."
    elif report.unsupported:
        yield "The values of these cells are stored ones, or were computed from stored ones."


def _shown(value: Cell | None) -> str:
    if isinstance(value, float):
        return f"{value + 0.0:.15g}"
    return str(value).upper() if isinstance(value, bool) else "" if value is None else str(value)


def _line(text: str) -> str:
    return _CONTROL.sub(" ", text) + "\n"


def _as_json(report: Report) -> dict[str, object]:
    written = report.job.output if report.status is Status.OK else None
    lists = ("results", "errors", "unsupported", "stale")
    return {
        "path": str(report.job.path),
        "output": written and str(written),
        "status": report.status.name.lower(),
        "refusal": report.refusal or None,
        **{name: [item._asdict() for item in getattr(report, name)] for name in lists},
    }


def _error_as_json(error: object) -> dict[str, str]:
    return {"error": str(error)}
