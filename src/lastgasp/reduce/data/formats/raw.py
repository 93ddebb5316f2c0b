"""A file of no known structure, cut by bytes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice
from typing import ClassVar, Self

from lastgasp.record.inputs import Part
from lastgasp.reduce.data.document import MOST_DESCRIBED


@dataclass(frozen=True)
class Raw:
    format: ClassVar[str] = "bytes"
    units: ClassVar[tuple[str, ...]] = ("byte",)

    data: bytes
    offsets: Sequence[int]

    @classmethod
    def parse(cls, data: bytes) -> Self:
        return cls(data, range(len(data)))

    def parts(self, unit: str) -> Sequence[int]:
        return self.offsets

    def keep(self, unit: str, parts: Sequence[int]) -> Self:
        return replace(self, offsets=parts)

    def to_bytes(self) -> bytes:
        return bytes(map(self.data.__getitem__, self.offsets))

    def describe(self, unit: str) -> list[Part]:
        neighbours = groupby(enumerate(self.offsets), lambda pair: pair[1] - pair[0])
        runs = ([offset for _, offset in run] for _, run in islice(neighbours, MOST_DESCRIBED))
        return [Part(unit=unit, offset=run[0], length=len(run)) for run in runs]
