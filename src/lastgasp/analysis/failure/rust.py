"""A Rust panic. Rust fixes no layouts, so its place and message are known by their shape."""

import struct
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise, permutations

from lastgasp.analysis.failure.remains import MAX_TEXT, Remains
from lastgasp.record.fault import Failure

_LOCATION = struct.Struct("<QQII")
_PANIC_WORDS = 400
"""The panic machinery's frames are the innermost ones."""


def rust_panic(remains: Remains) -> Failure | None:
    words = remains.words[:_PANIC_WORDS]
    places = Counter(filter(None, (_location(remains, word) for word in words)))
    if not places:
        return None
    # A panic that reaches a C caller panics again, in the standard library. Prefer the first.
    own = [place for place, _ in places.most_common() if "library/" not in place]
    location = own[0] if own else places.most_common(1)[0][0]
    message = next(_formatted(remains, words), None) or next(_constant(remains, words), None)
    return Failure(kind="rust-panic", message=message, location=location)


def _location(remains: Remains, address: int) -> str | None:
    if remains.scene.snapshot.module_at(address) is None:
        return None
    data = remains.memory.read_some(address, _LOCATION.size).ljust(_LOCATION.size, b"\0")
    name, size, line, column = _LOCATION.unpack(data)
    if not (3 < size < 512 and 0 < line < 1 << 20 and 0 < column < 1 << 12):
        return None
    file = remains.text(name, size)
    return f"{file}:{line}" if file and file.endswith(".rs") else None


def _formatted(remains: Remains, words: list[int]) -> Iterator[str]:
    """A `String`: a pointer into the heap, a capacity and a length, in any order."""
    for at in range(len(words) - 2):
        for address, capacity, size in permutations(words[at : at + 3]):
            fits = 4 <= size <= capacity <= min(4 * size + 64, 2 * MAX_TEXT)
            if fits and remains.is_writable(address) and (text := remains.text(address, size)):
                yield text


def _constant(remains: Remains, words: list[int]) -> Iterator[str]:
    """A `&str`: a pointer into the library, and a length."""
    for address, size in pairwise(words):
        if 4 <= size <= MAX_TEXT and remains.scene.snapshot.module_at(address):
            text = remains.text(address, size)
            if text and " " in text.strip() and not text.startswith(("note:", "thread ")):
                yield text
