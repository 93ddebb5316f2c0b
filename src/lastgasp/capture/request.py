"""What a client asks the supervisor to do."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class Request:
    """Plain values only: `vars(request)` crosses the channel."""

    confine: Callable[[Callable[[], int]], int] | None = None
    """Wraps the fork that makes the program's process. Only for a supervisor that is forked."""

    def __init__(
        self,
        command: list[bytes],
        environment: dict[bytes, bytes],
        cwd: bytes | None = None,
        timeout: float | None = None,
        use_ptrace: bool = True,
        kill_survivors: bool = False,
        new_session: bool = False,
        front: int | None = None,
    ) -> None:
        self.command = command
        self.environment = environment
        self.cwd = cwd
        self.timeout = timeout
        self.use_ptrace = use_ptrace
        self.kill_survivors = kill_survivors
        self.new_session = new_session
        self.front = front
        """The process that stands for the program in a shell's job control."""
