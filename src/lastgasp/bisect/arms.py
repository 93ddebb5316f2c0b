"""The releases on one side of a crashing version, and the turns that such searches take."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from lastgasp.bisect import line
from lastgasp.record.bisection import Cell

ABSENT = "absent"
"""In place of the version of a package that the user does not have."""


class Tester(Protocol):
    def test(self, asked: Mapping[str, str | None]) -> Cell: ...

    def confirm(self, cell: Cell) -> None: ...


@dataclass
class Arm:
    name: str
    start: str
    """The version that crashes."""
    versions: Sequence[str]
    """Nearest first."""
    newer: bool
    base: Mapping[str, str | None] = field(default_factory=dict)
    """Other packages that differ from the user's environment throughout."""
    cells: dict[int, Cell] = field(default_factory=dict)

    @property
    def known(self) -> line.Known:
        cells = self.cells.items()
        return {at: None if c.status == "untestable" else c.status == "bad" for at, c in cells}

    def version(self, position: int) -> str:
        return self.versions[position - 1] if position else self.start

    @property
    def last_bad(self) -> str:
        return self.version(line.edge(self.known)[0])

    @property
    def first_passing(self) -> str | None:
        good = line.edge(self.known)[1]
        return self.version(good) if good else None

    @property
    def untried(self) -> list[str]:
        """Those inside the crashing range that were not run."""
        inside = range(1, line.edge(self.known)[0])
        return [self.version(at) for at in inside if at not in self.cells]

    def safest(self) -> tuple[int, Cell] | None:
        """The nearest that has shown no trouble at all, with its distance."""
        good = (pair for pair in sorted(self.cells.items()) if pair[1].status == "good")
        return next(good, None)

    def step(self, tester: Tester) -> bool:
        """Do one thing towards the edge. False when it is found and confirmed."""
        if self._test_next(tester, self.known):
            return True
        good = line.edge(self.known)[1]
        if good and not self.cells[good].confirmed:
            tester.confirm(self.cells[good])
            return True
        return False

    def step_to_safety(self, tester: Tester) -> bool:
        """The same, but releases with another crash do not count as passing."""
        unsafe = {at: True for at, cell in self.cells.items() if cell.status == "other"}
        if self._test_next(tester, {**self.known, **unsafe}):
            return True
        if (safest := self.safest()) and not safest[1].confirmed:
            tester.confirm(safest[1])
            return True
        return False

    def _test_next(self, tester: Tester, known: line.Known) -> bool:
        if position := line.next_position(known, len(self.versions)):
            self.cells[position] = tester.test({**self.base, self.name: self.version(position)})
        return bool(position)


def take_turns(arms: Sequence[Arm], step: Callable[[Arm], bool]) -> Iterator[None]:
    """Yield after each step. An arm that has seen a release pass goes first, to close in on it."""
    waiting = list(arms)
    while waiting:
        arm = next((each for each in waiting if each.safest()), waiting[0])
        waiting = [each for each in waiting if each is not arm]
        if step(arm):
            waiting.append(arm)
            yield
