"""What is left of an input once everything that the crash does not need has gone."""

from lastgasp.record.base import Record
from lastgasp.record.crash import Result
from lastgasp.record.trials import Rate


class Part(Record):
    """A file, folder, row, column, record, key, line or run of bytes of the original input."""

    unit: str
    name: str | None = None
    """A file's path inside the folder, a column's heading, or a key."""
    number: int | None = None
    """Counted from 1. Rows are counted after the header, and without blank lines."""
    line: int | None = None
    """The line of the original file on which it starts, from 1."""
    offset: int | None = None
    """Where a run of bytes starts, from 0."""
    length: int | None = None
    text: str | None = None
    """How it begins, with secrets masked."""


class Count(Record):
    unit: str
    before: int
    after: int


class ReducedInput(Record):
    """The smallest input that was seen to crash in the same way."""

    input: str
    output: str
    format: str
    """`folder`, `table`, `json-lines`, `text` or `bytes`."""
    counts: list[Count] = []
    kept: list[Part] = []
    """What the output holds, up to 1,000 parts of each unit."""
    culprits: list[Part] | None = None
    """The kept parts that the crash needs for their content. The others could be replaced by
    copies of another part. Empty when any content will do; null when that is not known."""
    minimal: bool = False
    """No one part can go."""
    confirmed: bool | None = None
    """Whether the result crashed again in new runs after the search."""


class InputReduction(Result, kw_only=True):
    """What `reduce --input` found. `crashes` has the crash of the reduced input."""

    reduced_input: ReducedInput
    rate: Rate
    """Of the crash with the original input."""
    stopped: str | None = None
    """`budget` or `interrupt`, if the search did not finish."""
