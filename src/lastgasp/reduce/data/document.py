"""What the search needs from each kind of input."""

from collections.abc import Sequence
from typing import Any, ClassVar, Protocol, Self

from lastgasp.record.inputs import Part


class Document(Protocol):
    """An input, or what is left of one. It never changes: `keep` makes another."""

    format: ClassVar[str]
    units: ClassVar[tuple[str, ...]]
    """The ways to cut it, coarsest first, such as rows and then columns."""

    def parts(self, unit: str) -> Sequence[Any]:
        """What may be left out; nothing where cutting in this way is not worth the trials."""

    def keep(self, unit: str, parts: Sequence[Any]) -> Self: ...

    def describe(self, unit: str) -> list[Part]: ...


class File(Document, Protocol):
    def to_bytes(self) -> bytes: ...


MOST_DESCRIBED = 1000
