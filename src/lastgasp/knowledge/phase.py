"""Works out from the stacks which stage of its life the interpreter was in."""

from lastgasp.knowledge.frames import CPYTHON, function_is, is_import_machinery
from lastgasp.record.crash import Crash, Phase
from lastgasp.record.threads import Thread

_JOINS_THREADS = ("_shutdown", "_exitfunc")
"""The second is Python 2's name."""


def phase_of(crash: Crash) -> Phase | None:
    thread = crash.crashed_thread
    state = crash.interpreter
    if (state and (state.finalizing or state.finalized)) or any(map(is_exiting, crash.threads)):
        return "shutdown"
    if thread is None or not thread.frames:
        return None
    if is_collecting(crash, thread):
        return "gc"
    if any(is_import_machinery(f) or function_is("importing", f) for f in thread.frames):
        return "import"
    return "run"


def is_exiting(thread: Thread) -> bool:
    """Waiting for the program's other threads is part of Py_Finalize, but comes before atexit."""
    waits_for_threads = any(
        frame.function in _JOINS_THREADS and (frame.file or "").endswith("threading.py")
        for frame in thread.frames
    )
    return not waits_for_threads and any(
        function_is("exiting", frame) and not frame.user_code for frame in thread.frames
    )


def is_collecting(crash: Crash, thread: Thread) -> bool:
    if _shows_collector(thread):
        return True
    if not (crash.interpreter and crash.interpreter.collecting):
        return False
    # A stripped interpreter does not name its collector, but says that one is running.
    others = [other for other in crash.threads if other is not thread and other.known_to_python]
    alone = bool(thread.known_to_python) and not others
    elsewhere = any(_shows_collector(other) or _in_finalizer(other) for other in others)
    return alone or ((bool(thread.holds_gil) or _in_finalizer(thread)) and not elsewhere)


def _in_finalizer(thread: Thread) -> bool:
    return any(frame.function == "__del__" for frame in thread.frames)


def _shows_collector(thread: Thread) -> bool:
    return any(
        frame.package in (CPYTHON, None)
        and not frame.user_code
        and function_is("collecting", frame)
        for frame in thread.frames
    )
