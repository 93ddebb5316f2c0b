"""Tells whether a crash is in the very function that the user's is in.

The runner's "same" also accepts a crash that has moved, which is too lax for a reproducer.
"""

from collections.abc import Iterable

from lastgasp.knowledge.frames import below_death, below_handler, is_plumbing
from lastgasp.record.crash import Crash

_WANDERING = ("heap damage", "recursion")


def place_of(crash: Crash) -> tuple[str | None, str | None]:
    """The signal, and the innermost native function that does work of its own."""
    thread = crash.crashed_thread
    frames = below_death(below_handler(thread.frames)) if thread else []
    named = (f for f in frames if f.kind == "native" and f.function and not is_plumbing(f))
    return crash.signal, next((frame.function for frame in named), None)


class Places:
    """Where the user's program was seen to die."""

    def __init__(self, crashes: Iterable[Crash]) -> None:
        crashes = list(crashes)
        self._seen = set(map(place_of, crashes))
        self._wanders = any(word in (c.signature or "") for c in crashes for word in _WANDERING)

    def __contains__(self, crash: Crash | None) -> bool:
        return crash is not None and (self._wanders or place_of(crash) in self._seen)
