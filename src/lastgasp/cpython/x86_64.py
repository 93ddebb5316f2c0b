"""The x86-64 side of reading CPython: mainly where code keeps its private variables."""

import re
from collections.abc import Iterator

from lastgasp.snapshot.memory import Memory

GLIBC_THREAD_ID = 0x2D0
"""Where the structure that a pthread_t points to holds the kernel's id of the thread."""

_LOAD = re.compile(rb"\x8b[\x05\x0d\x15\x1d\x25\x2d\x35\x3d](....)", re.DOTALL)  # mov X(%rip), reg
_STORE_ONE = re.compile(rb"\xc7\x05(....)\x01\0\0\0", re.DOTALL)  # movl $1, X(%rip)


def returned_variable(memory: Memory, function: int) -> int | None:
    """The address of `x`, in a function that is only `return x`."""
    return next(_operands(_LOAD, memory, function, 32), None)


def raised_flag(memory: Memory, function: int) -> int | None:
    """The address of `x`, in a function that starts with `if (!x) { x = 1; ...`."""
    return next(_operands(_STORE_ONE, memory, function, 96), None)


def _operands(pattern: re.Pattern[bytes], memory: Memory, start: int, size: int) -> Iterator[int]:
    for match in pattern.finditer(memory.read_some(start, size)):
        yield start + match.end() + int.from_bytes(match[1], "little", signed=True)
