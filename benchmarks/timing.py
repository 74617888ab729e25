"""Timing two ways of doing one job, in turns, so that both meet the same machine."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@dataclass(frozen=True)
class Row:
    """Our figure and the peer's, where less is better. The ratio is the peer's over ours."""

    job: str
    ours: float
    peer_name: str
    peer: float
    target: float | None = None
    """The least ratio that we aim at."""
    unit: str = "s"
    """`s`, or `B` for memory."""


def seconds(run: Callable[[], object]) -> float:
    """One run, with nothing left in the fit cache."""
    from xlfit.sheet.fitting import cache

    cache.clear()
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def compare(
    job: str,
    ours: Callable[[], object],
    peer_name: str,
    peer: Callable[[], object],
    target: float | None = None,
    budget: float = 1.0,
) -> Row:
    """Medians of at least three runs each, after a warm-up, for about `budget` seconds."""
    ours(), peer()
    pairs: list[tuple[float, float]] = []
    end = time.perf_counter() + budget
    while len(pairs) < 3 or time.perf_counter() < end:
        pairs.append((seconds(ours), seconds(peer)))
    our_time, peer_time = map(statistics.median, zip(*pairs, strict=True))
    return Row(job, our_time, peer_name, peer_time, target)
