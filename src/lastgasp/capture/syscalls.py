"""The system calls of the one processor on which the supervisor traces."""

from lastgasp.processor import cpu

MACHINE = "x86_64"
CLONE, EXIT, KILL, TKILL, TGKILL = 56, 60, 62, 200, 234


def last_call(registers: bytes) -> tuple[int | None, int | None]:
    """The number and first argument of the call in which a thread stopped."""
    named = cpu.unpack_registers(registers)
    return named.get("orig_rax"), named.get(cpu.ARGUMENTS[0])


def was_refused(registers: bytes) -> bool:
    """Seccomp rolls back a call that it kills for, which leaves its number as its result."""
    named = cpu.unpack_registers(registers)
    return bool(named) and named["rax"] == named["orig_rax"]
