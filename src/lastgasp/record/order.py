"""The tests that must run together for a crash."""

from lastgasp.record.base import Record
from lastgasp.record.crash import Result
from lastgasp.record.trials import Rate


class Order(Record):
    """The fewest tests that were seen to crash in the same way."""

    test: str | None = None
    """The node id of the test that crashes. Null for a crash after the last test."""
    earlier: list[str] = []
    """The tests that must run before it, in order."""
    candidates: int = 0
    """How many ran before it at first."""
    imports: list[str] = []
    """Test files that must be imported, though none of their tests has to run."""
    minimal: bool = False
    """No one test can go."""
    command: list[str] = []
    """Runs just these, with secrets masked."""
    confirmed: bool | None = None
    """Whether that very command had the crash. Null if it was not tried."""


class OrderSearch(Result, kw_only=True):
    """What `order` found. `crashes` has the crash of the smallest set."""

    order: Order
    rate: Rate
    """Of the crash with all the earlier tests."""
    stopped: str | None = None
    """`budget` or `interrupt`, if the search did not finish."""
