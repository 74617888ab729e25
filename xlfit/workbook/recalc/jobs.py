"""Recalculating workbooks for the command line, so that one failure stops no other."""

import gc
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from xlfit.core.errors import XlfitError
from xlfit.sheet.registry import UNEXPECTED
from xlfit.workbook.recalc.api import recalculate
from xlfit.workbook.recalc.changes import NewValue
from xlfit.workbook.recalc.result import (
    FailedCall,
    FormulaResult,
    StaleCell,
    UnsupportedCell,
    UnsupportedError,
)

# Windows can wait on no more.
_MOST_WORKERS = 61
_ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000
_DIED = "The process that was recalculating it died; it may have run out of memory."


class Status(IntEnum):
    """The command's exit statuses."""

    OK = 0
    STALE = 1
    REFUSED = 2
    UNSUPPORTED = 3


@dataclass(frozen=True)
class Job:
    path: Path
    output: Path | None
    changes: Mapping[str, NewValue]
    keep_unsupported: bool
    check: bool
    wants_results: bool


@dataclass(frozen=True)
class Report:
    job: Job
    status: Status
    refusal: str = ""
    results: tuple[FormulaResult, ...] = ()
    errors: tuple[FailedCall, ...] = ()
    unsupported: tuple[UnsupportedCell, ...] = ()
    stale: tuple[StaleCell, ...] = ()


def run_job(job: Job) -> Report:
    # A workbook is many objects and no cycles, so frequent collections only cost time.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    try:
        done = recalculate(
            job.path, job.output, changes=job.changes, keep_unsupported=job.keep_unsupported
        )
        stale = tuple(done.stale) if job.check else ()
        results = tuple(done.results) if job.wants_results else ()
    except UnsupportedError as error:
        return Report(job, Status.UNSUPPORTED, unsupported=error.cells)
    except XlfitError as error:
        return Report(job, Status.REFUSED, str(error))
    except OSError as error:
        other = f" ({error.filename})" if error.filename not in (None, str(job.path)) else ""
        return Report(job, Status.REFUSED, f"{error.strerror or error}{other}.")
    except MemoryError:
        return Report(job, Status.REFUSED, "There is not enough memory for this workbook.")
    except Exception as error:
        return Report(job, Status.REFUSED, f"{UNEXPECTED} ({error!r}); please report this.")
    status = Status.STALE if stale else Status.OK
    return Report(job, status, "", results, done.errors, done.unsupported, stale)


def run_jobs(jobs: Sequence[Job], workers: int) -> list[Report]:
    """The reports, in the order of the jobs."""
    if len(jobs) == 1:
        return [run_job(jobs[0])]
    from concurrent.futures import ProcessPoolExecutor, as_completed
    from concurrent.futures.process import BrokenProcessPool
    from multiprocessing import get_context

    from tqdm import tqdm

    reports: dict[int, Report] = {}

    def in_pool(indices: Sequence[int], size: int) -> None:
        with ProcessPoolExecutor(size, get_context("spawn")) as pool:
            try:
                futures = {pool.submit(run_job, jobs[index]): index for index in indices}
                for future in as_completed(futures):
                    if not future.exception():
                        reports[futures[future]] = future.result()
                        progress.update()
            except BrokenProcessPool:
                pass
            finally:
                pool.shutdown(cancel_futures=True)

    with tqdm(total=len(jobs), unit="workbook", file=sys.stderr, disable=None) as progress:
        if workers == 1:
            for index, job in enumerate(jobs):
                reports[index] = run_job(job)
                progress.update()
        while waiting := [index for index in range(len(jobs)) if index not in reports]:
            in_pool(waiting, min(workers, len(waiting), _MOST_WORKERS))
            # A worker that dies takes the pool with it. Those that may be to blame run alone.
            for index in [index for index in waiting if index not in reports][:workers]:
                in_pool([index], 1)
                if index not in reports:
                    reports[index] = Report(jobs[index], Status.REFUSED, _DIED)
                    progress.update()
    return [reports[index] for index in range(len(jobs))]
