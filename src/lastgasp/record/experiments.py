"""Hypotheses that were put to the test."""

from typing import Literal

from lastgasp.record.base import Record

Effect = Literal[
    "same", "gone", "exception", "earlier", "other", "timeout", "found", "none", "unknown"
]


class Experiment(Record):
    """The program, run again with one thing changed."""

    name: str
    """Such as `one-thread`, `memcheck` or `release`."""
    hypothesis: str
    effect: Effect
    """`same`: it still crashes. `gone`: it runs to the end. `exception`: the crash has become an
    ordinary exception. `earlier`: it fails before it gets to the crash. `other`: another crash.
    `found` and `none`: what a check reported. `unknown`: it could not be carried out."""
    result: str
    """The effect in a sentence."""
    runs: int = 0
    crashes: int = 0
    """How many of the runs had the crash."""
    seconds: float = 0.0
    package: str | None = None
    """The package whose release was changed."""
    remedy: str | None = None
    """How the user can make the same change, if it stopped the crash."""
    hides: bool = False
    """The change only hides the bug."""
    pins: list[str] = []

    @property
    def cured(self) -> bool:
        """The program got past the point where it crashed."""
        return self.effect in ("gone", "exception")
