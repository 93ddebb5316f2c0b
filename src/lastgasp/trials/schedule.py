"""Keeps the cores busy with the runs that are most likely to be needed."""

import time
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from threading import Event

from lastgasp.errors import LastgaspError
from lastgasp.record.trials import TrialResult
from lastgasp.trials.trial import Trial

Wanted = Callable[[Sequence[TrialResult]], int]
"""From the results so far to the number of further runs that may be started; 0 ends the series."""
Start = Callable[["Series", int, Event], Future[TrialResult | None]]
"""Starts the run of a series with this number. Setting the event cancels it."""


class OutOfTime(LastgaspError):
    """The budget is spent. Catch it to report the best result so far."""

    def __init__(self) -> None:
        next_step = "Run the same command again to go on, or raise --budget."
        super().__init__("The time budget is spent.", next_step, status=1)


@dataclass(eq=False)
class Series:
    """The runs of one trial. They count in the order in which they started, since crashes tend
    to finish first, and counting those first would overstate their rate."""

    index: int
    trial: Trial
    key: str
    wanted: Wanted
    results: list[TrialResult] = field(default_factory=list)
    running: list[Future[TrialResult | None]] = field(default_factory=list)
    cancel: Event = field(default_factory=Event)
    more: int = 1

    def __post_init__(self) -> None:
        self.more = self.wanted(self.results)


def advance(
    waiting: Iterable[Series], start: Start, jobs: int, deadline: float
) -> Generator[Series, None, None]:
    """Yield a series each time that it has a new result. Closing cancels what still runs."""
    waiting = iter(waiting)
    active: list[Series] = []
    try:
        while True:
            if ready := next((s for s in active if s.running and s.running[0].done()), None):
                _take(ready)
                if not ready.more:
                    active.remove(ready)
                yield ready
                continue
            busy = [run for series in active for run in series.running if not run.done()]
            if len(busy) < jobs and (chosen := _choose(active, waiting)):
                number = len(chosen.results) + len(chosen.running)
                chosen.running.append(start(chosen, number, chosen.cancel))
            elif not active:
                return
            elif busy and not any(s.running and s.running[0].done() for s in active):
                if (left := deadline - time.monotonic()) <= 0:
                    raise OutOfTime
                wait(busy, min(left, 0.25), FIRST_COMPLETED)
    finally:
        for series in active:
            series.cancel.set()


def _take(series: Series) -> None:
    result = series.running.pop(0).result()
    if result is None:  # the runner was closed from another thread
        raise OutOfTime
    series.results.append(result)
    series.more = series.wanted(series.results)
    if not series.more:
        series.cancel.set()


def _choose(active: list[Series], waiting: Iterable[Series]) -> Series | None:
    """First a run that is sure to be needed, then the next trial, then a run that may be needed."""
    if idle := next((series for series in active if not series.running), None):
        return idle
    if new := next((series for series in waiting if series.more), None):
        active.append(new)
        return new
    return next((series for series in active if len(series.running) < series.more), None)
