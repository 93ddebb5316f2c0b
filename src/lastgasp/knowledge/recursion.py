"""Finds runs of frames that repeat."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from lastgasp.record.threads import Frame

_LONGEST_CYCLE = 48


class Cycle(NamedTuple):
    start: int
    length: int
    times: int

    @property
    def end(self) -> int:
        return self.start + self.length * self.times


def identity(frame: Frame) -> Hashable:
    return frame.kind, frame.function or frame.offset, frame.library or frame.file


def cycles(keys: Sequence[Hashable], least: int = 3) -> list[Cycle]:
    """Runs that repeat at least `least` times, in order and without overlap."""
    found, start = [], 0
    while start < len(keys):
        best = None
        for length in range(1, min(_LONGEST_CYCLE, (len(keys) - start) // least) + 1):
            if best and length % best.length == 0 and start + 2 * length <= best.end:
                continue
            end = start + length
            while end < len(keys) and keys[end] == keys[end - length]:
                end += 1
            cycle = Cycle(start, length, (end - start) // length)
            if cycle.times >= least and (best is None or cycle.end > best.end):
                best = cycle
        if best:
            found.append(best)
        start = best.end if best else start + 1
    return found


def longest_cycle(frames: Sequence[Frame], least: int = 3) -> Cycle | None:
    found = cycles([identity(frame) for frame in frames], least)
    return max(found, key=lambda cycle: cycle.length * cycle.times, default=None)
