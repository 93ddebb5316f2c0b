"""Registers and calling conventions of x86-64."""

import struct

Registers = dict[str, int]

REGISTER_NAMES = (
    *("r15", "r14", "r13", "r12", "rbp", "rbx", "r11", "r10", "r9", "r8"),
    *("rax", "rcx", "rdx", "rsi", "rdi", "orig_rax", "rip", "cs", "eflags", "rsp", "ss"),
    *("fs_base", "gs_base", "ds", "es", "fs", "gs"),
)
"""The order of the kernel's `user_regs_struct`."""

PROGRAM_COUNTER = "rip"
STACK_POINTER = "rsp"
THREAD_POINTER = "fs_base"
"""With glibc and musl this is also the thread's `pthread_t`."""
ARGUMENTS = ("rdi", "rsi", "rdx", "rcx", "r8", "r9")
CALLEE_SAVED = ("rbx", "rbp", "r12", "r13", "r14", "r15")

_LAYOUT = struct.Struct(f"<{len(REGISTER_NAMES)}Q")
REGISTERS_SIZE = _LAYOUT.size


def unpack_registers(data: bytes) -> Registers:
    """Name the fields of a `user_regs_struct`; nothing if it is missing or a 32-bit program's."""
    if len(data) < REGISTERS_SIZE:
        return {}
    return dict(zip(REGISTER_NAMES, _LAYOUT.unpack_from(data), strict=True))


def pack_registers(registers: Registers) -> bytes:
    return _LAYOUT.pack(*(registers.get(name, 0) for name in REGISTER_NAMES))
