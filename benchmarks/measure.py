"""Timing helpers. Rivals take turns, so that a busy machine slows them alike."""

import os
import statistics
import subprocess
import sys
import sysconfig
import time
from collections.abc import Sequence

LASTGASP = [os.path.join(sysconfig.get_path("scripts"), "lastgasp")]


def python(code: str) -> list[str]:
    return [sys.executable, "-c", code]


def seconds(command: Sequence[str]) -> float:
    """The wall time of a command that must succeed."""
    start = time.perf_counter()
    # A timeout would make subprocess poll, which rounds short times up.
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def compare(peer: Sequence[str], ours: Sequence[str], rounds: int) -> tuple[float, float, float]:
    """The median time of each, and the median of the rounds' ratios, after one warm-up."""
    pairs = [(seconds(peer), seconds(ours)) for _ in range(rounds + 1)][1:]
    return (
        statistics.median(theirs for theirs, _ in pairs),
        statistics.median(own for _, own in pairs),
        statistics.median(own / theirs for theirs, own in pairs),
    )


def megabytes(pid: int, field: str = "Rss") -> float:
    """One line of a process's memory summary: `Rss`, or `Pss` to share out common pages."""
    with open(f"/proc/{pid}/smaps_rollup") as file:
        return next(int(line.split()[1]) for line in file if line.startswith(f"{field}:")) / 1024


def verdict(value: float, target: float | None) -> str:
    if target is None:
        return ""
    return f"target {target:g}: {'met' if value <= target else 'MISSED'}"
