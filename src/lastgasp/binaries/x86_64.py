"""How x86-64 code reaches symbols and variables. These few patterns need no disassembler."""

import re
from collections.abc import Callable, Iterator

SLOT_RELOCATIONS = (6, 7)
"""R_X86_64_GLOB_DAT and R_X86_64_JUMP_SLOT."""

_STUB = rb"(?s)(?:\xf3\x0f\x1e\xfa)?\xf2?\xff\x25(.{4})"
"""`endbr64; bnd jmp *slot(%rip)`, of which only the jump is always there."""
_LOAD = rb"(?s)(?=[\x48\x4c][\x8b\x8d][\x05\x0d\x15\x1d\x25\x2d\x35\x3d](.{4}))"
"""`mov` or `lea` of `variable(%rip)` into a 64-bit register."""
_LOAD_SIZE = 7

Read = Callable[[int, int], bytes]


def slot_called(read: Read, return_address: int) -> int | None:
    """The slot that the call before an address went through, if it was a call by symbol."""
    call = read(return_address - 6, 6)
    if len(call) < 6:
        return None
    target = return_address + _distance(call[2:])
    if call[:2] == b"\xff\x15":
        return target
    stub = re.match(_STUB, read(target, 11)) if call[1] == 0xE8 else None
    return target + stub.end() + _distance(stub[1]) if stub else None


def variables_loaded(code: bytes, start: int) -> Iterator[int]:
    """The addresses of the globals that a piece of code seems to load."""
    for load in re.finditer(_LOAD, code):
        yield start + load.start() + _LOAD_SIZE + _distance(load[1])


def _distance(operand: bytes) -> int:
    return int.from_bytes(operand, "little", signed=True)
