"""Whole processes: `xlfit recalc` beside LibreOffice, which is given LINEST for our function."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import xlsxwriter
from xlsxwriter.utility import xl_col_to_name

from benchmarks.timing import Row

RUNS = 3
# LibreOffice trusts stored values, unless its profile says to recalculate on loading.
ALWAYS_RECALCULATE = """<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Office.Calc/Formula/Load">
<prop oor:name="OOXMLRecalcMode" oor:op="fuse"><value>0</value></prop></item></oor:items>"""
# A child starts with its parent's peak memory, so a small process stands in between.
MEASURE = """import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(status != 0)"""
SPOILED = -987654321


def add_fit(sheet, row, column, ys, xs, ours):
    if ours:
        formula, last = f"=POLYFIT_LS({ys},{xs},3)", (row + 3, column)
    else:
        formula, last = f"=LINEST({ys},{xs}^{{1,2,3}})", (row, column + 3)
    sheet.write_dynamic_array_formula(row, column, *last, formula, None, SPOILED)


def add_points(sheet, count, curves=1):
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, count)
    sheet.write_column(0, 0, x.tolist())
    for column in range(1, curves + 1):
        sheet.write_column(0, column, (x**3 - x + random.normal(size=count)).tolist())


def tiny(sheet, ours):
    add_points(sheet, 20)
    add_fit(sheet, 0, 3, "B1:B20", "A1:A20", ours)
    for row, formula in enumerate(["=10*D1", "=AVERAGE(B1:B20)", '=IF(I2>0,"up","down")']):
        sheet.write_formula(row, 8, formula, None, SPOILED)


def one_long_fit(sheet, ours):
    add_points(sheet, 500_000)
    add_fit(sheet, 0, 3, "B1:B500000", "A1:A500000", ours)


def many_fits(sheet, ours):
    add_points(sheet, 100, curves=1000)
    for curve in range(1, 1001):
        letters = xl_col_to_name(curve)
        add_fit(sheet, 100 + 4 * curve, 0, f"{letters}1:{letters}100", "A1:A100", ours)


def ordinary_formulas(sheet, _):
    add_points(sheet, 50_000)
    for row in range(1, 50_001):
        sheet.write_formula(row - 1, 2, f"=A{row}*2+SIN(B{row})", None, SPOILED)
        sheet.write_formula(row - 1, 3, f"=IF(C{row}>5,C{row}-A{row},0)", None, SPOILED)


JOBS = [
    ("A tiny workbook: one fit, 3 ordinary formulas", tiny, 1.2),
    ("One fit of 500,000 rows", one_long_fit, 2),
    ("1,000 fits of 100 points", many_fits, 1.5),
    ("100,000 ordinary formulas", ordinary_formulas, None),
]


def measure(command, written):
    """Seconds and peak bytes of a command, which must have replaced every stored value."""
    command = [sys.executable, "-c", MEASURE, *map(str, command)]
    figures = subprocess.run(command, check=True, capture_output=True).stdout.split()
    with zipfile.ZipFile(written) as archive:
        cells = archive.read("xl/worksheets/sheet1.xml")
    if str(SPOILED).encode() in cells or b't="e"' in cells:
        raise RuntimeError(f"{written} was not recalculated")
    written.unlink()
    return tuple(map(float, figures))


def compare(folder, job, fill, target):
    ours, theirs, out = folder / "ours.xlsx", folder / "theirs.xlsx", folder / "out"
    for path in (ours, theirs):
        with xlsxwriter.Workbook(path) as book:
            fill(book.add_worksheet(), path == ours)
    recalc = [sys.executable, "-m", "xlfit", "recalc", ours, "-o", out]
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    soffice = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", out, theirs]
    runs = [
        (*measure(recalc, out / ours.name), *measure(soffice, out / theirs.name))
        for _ in range(1 + RUNS)
    ]
    time, memory, peer_time, peer_memory = map(statistics.median, zip(*runs[1:], strict=True))
    yield Row(job, time, "LibreOffice", peer_time, target)
    yield Row(f"{job}, peak memory", memory, "LibreOffice", peer_memory, target and 1, unit="B")


def rows():
    if not (shutil.which("soffice") and hasattr(os, "wait4")):
        print("These rows need LibreOffice's soffice, on Linux or macOS.", file=sys.stderr)
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "out").mkdir()
        (folder / "profile" / "user").mkdir(parents=True)
        (folder / "profile" / "user" / "registrymodifications.xcu").write_text(ALWAYS_RECALCULATE)
        for job in JOBS:
            yield from compare(folder, *job)
