"""`xlfit fit`: fit a data file, print the report, and write a workbook with charts."""

import argparse
import codecs
import json
import sys
from pathlib import Path

from xlfit.core.errors import InputError
from xlfit.layout.data import check_room, plan_data
from xlfit.layout.fits import plan_fit, plan_fit_each, report
from xlfit.layout.variables import Request
from xlfit.sheet.numerals import DecimalMark
from xlfit.workbook.datafile import Spelling, read_variables
from xlfit.workbook.fit_output import as_json, as_lines, is_complete

INCOMPLETE = 1

_MARKS: dict[str, DecimalMark] = {"point": ".", ".": ".", "comma": ",", ",": ","}
_COLUMN = "a header, a number from 1, a letter, or a span such as B:G"


def fit(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, metavar="DATA", help="a text table or a workbook")
    add("--model", default="", help="a name such as poly2, or a formula; by default a line")
    add("--x", action="append", default=[], metavar="COLUMN", help=f"{_COLUMN}; may be repeated")
    add("--y", action="append", default=[], metavar="COLUMN", help="several are fitted one by one")
    add("--each", action="store_true", help="fit every column but x, one by one")
    add("--weights", default="", help="a column, or one of 1/x, 1/x^2, 1/y, 1/y^2")
    add("--constraints", default="", help='such as "c0=0; increasing"')
    add("--options", default="", help='such as "level=0.99; loss=huber"')
    add("-o", "--output", type=Path, metavar="BOOK.xlsx", help="write a workbook with charts")
    add("--json", action="store_true", help="print the report as JSON")
    add = parser.add_argument_group("where the file is ambiguous").add_argument
    add("--sheet", help="a sheet's name, or its number from 1")
    add("--decimal", choices=_MARKS, metavar="{point,comma}", help="the decimal mark")
    add("--dates", choices=("dmy", "mdy", "ymd"), help="the order of day, month and year")
    add("--encoding", type=_encoding, help="a text file's encoding, such as cp1251")
    parser.set_defaults(run=_run)


def _encoding(name: str) -> str:
    try:
        return codecs.lookup(name).name
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name} is not an encoding; try cp1252") from None


def _run(arguments: argparse.Namespace) -> int:
    output: Path | None = arguments.output
    if output:
        _check_output(arguments.data, output)
    request = Request(
        arguments.model, tuple(arguments.x), tuple(arguments.y), arguments.weights,
        arguments.constraints, arguments.options, arguments.each,
    )  # fmt: skip
    spelling = Spelling(_MARKS.get(arguments.decimal), arguments.dates, arguments.encoding)
    variables, notes = read_variables(arguments.data, request, spelling, arguments.sheet)
    data, variables = plan_data(variables)
    table = report(variables).values
    if output:
        from xlfit.workbook.writer import write_workbook

        check_room(variables)
        plan = plan_fit_each if variables.several_curves else plan_fit
        write_workbook(output, [plan(variables), data])
    for note in notes:
        print(f"xlfit: {note}", file=sys.stderr)
    if arguments.json:
        print(json.dumps(as_json(variables, table), indent=2, ensure_ascii=False))
    else:
        print(*as_lines(variables, table), sep="\n")
    return 0 if is_complete(variables, table) else INCOMPLETE


def _check_output(data: Path, output: Path) -> None:
    if output.suffix.lower() != ".xlsx":
        raise InputError(f"The output is a workbook, so end its name with .xlsx: {output.name}")
    if output.exists() and output.samefile(data):
        raise InputError(f"Writing to {output.name} would replace the data; give -o another name.")
