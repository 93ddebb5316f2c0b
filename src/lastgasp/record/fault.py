"""What the processor and the kernel said."""

from lastgasp.record.base import Record


class Fault(Record):
    """The signal's details, and the machine's state when it came."""

    code: str | None = None
    """The kernel's reason, such as `SEGV_MAPERR`."""
    address: int | None = None
    """The address that could not be used."""
    sender: int | None = None
    """The process that sent the signal, if the processor did not raise it."""
    handled: bool = False
    """A signal handler of the program ran before the process ended."""
    system_call: int | None = None
    """The number of the call that a seccomp filter refused."""
    registers: dict[str, int] = {}


class MemoryPressure(Record):
    """What the control group showed when the process was killed."""

    oom_killed: bool | None = None
    """The group's count of out-of-memory kills rose."""
    limit_bytes: int | None = None
    resident_bytes: int | None = None
