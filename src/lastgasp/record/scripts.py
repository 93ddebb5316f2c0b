"""What is left of a script once everything that the crash does not need has gone."""

from lastgasp.record.base import Record
from lastgasp.record.crash import Result
from lastgasp.record.trials import Rate


class ReducedScript(Record):
    """The smallest script that was seen to crash in the same way. Its crash holds the text."""

    script: str
    output: str
    lines_before: int
    lines_after: int
    """Both without empty lines."""
    rate: Rate | None = None
    """Of new runs after the search. Null if it was stopped before them."""


class ScriptResult(Result):
    """What `reduce` found. `crashes` has the original program's crash, with its `reproducer`."""

    reduced_script: ReducedScript | None = None
    rate: Rate | None = None
    """Of the crash with the original script."""
    stopped: str | None = None
    """`budget` or `interrupt`, if the search did not finish."""
