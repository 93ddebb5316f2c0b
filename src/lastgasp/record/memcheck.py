"""What the memory checker saw."""

from typing import Literal

from lastgasp.record.base import Record
from lastgasp.record.threads import Frame

MisuseKind = Literal["use-after-free", "double-free", "overflow", "underflow"]
Sighting = Literal["access", "poison", "register", "afterwards"]


class Block(Record):
    """A piece of memory and its history. A stack is innermost first, and None if unknown."""

    kind: Literal["heap", "python", "mapping"] | None = None
    """From malloc or new; from one of Python's own allocators; or from mmap."""
    address: int | None = None
    size: int | None = None
    file: str | None = None
    """The file that was mapped."""
    allocated: list[Frame] | None = None
    freed: list[Frame] | None = None
    freed_by_crashed_thread: bool | None = None


class Misuse(Record):
    """A memory error."""

    kind: MisuseKind
    seen: Sighting
    """`access`: the crashed thread was stopped in the act. `poison`: it followed a pointer that
    came out of the freed block. `register`: it only held such a pointer. `afterwards`: the damage
    was found later, so the crashed thread is not the writer."""
    block: Block
    offset: int | None = None
    """Of the access or the damage, from the start of the block."""


class Memcheck(Record):
    """Present if the process ran under `--memcheck`."""

    mode: Literal["library", "fallback", "external"]
    """`external`: the facts are from the text of AddressSanitizer or valgrind."""
    budget_bytes: int | None = None
    misuse: Misuse | None = None
    blind_spots: list[str] = []
    """Memory that the checker could not see, and why."""
