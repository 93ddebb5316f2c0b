"""Something was used after its clean-up, at exit or in a garbage collection."""

from lastgasp.diagnosis import advice
from lastgasp.diagnosis.access import attempt, is_null
from lastgasp.diagnosis.evidence import Evidence, owner_of
from lastgasp.diagnosis.rule import rule, verdict
from lastgasp.knowledge.frames import CPYTHON, function_is, is_interpreter
from lastgasp.knowledge.phrases import USER
from lastgasp.knowledge.source import variables_used
from lastgasp.record.diagnosis import Diagnosis
from lastgasp.record.threads import Frame

_SKIP_TEARDOWN = (
    "Your program's work was done. As a last resort, flush your files and end with `os._exit(0)`, "
    "which skips the clean-up."
)


@rule("finalization-order")
def thread_outlives_interpreter(evidence: Evidence) -> Diagnosis | None:
    """A thread other than the one that is shutting Python down was still running."""
    state = evidence.interpreter
    ended = evidence.has_function("PyThread_exit_thread", "take_gil", "PyEval_RestoreThread")
    ended &= evidence.has_function("pthread_exit", "__pthread_exit", "_Unwind_ForcedUnwind")
    exits_itself = any(function_is("exiting", frame) for frame in evidence.frames)
    late = evidence.crash.phase == "shutdown" and evidence.thread.main is False and not exits_itself
    if not (ended or late):
        return None
    torn_down = state.finalizing or state.finalized
    return verdict(
        "finalization-order",
        "likely" if ended or torn_down else "possible",
        evidence.suspects,
        f"A background thread was still inside {evidence.actor} while Python was shutting down.",
        [
            "Python ends a daemon thread on the spot when it asks for the GIL at exit. C++ code "
            "cannot be ended there, so it aborted the process."
            if ended
            else "The main thread was already cleaning up, and may have removed what it uses.",
            attempt(evidence),
        ],
        [
            "Stop and join your background threads before the program ends: set an Event, and "
            "do not rely on daemon=True."
        ],
    )


@rule("finalization-order")
def destructor_after_interpreter(evidence: Evidence) -> Diagnosis | None:
    """A library's own exit handler or static destructor crashed, after Python had gone."""
    frames = evidence.frames
    at_exit = any(function_is("exiting", f) and not is_interpreter(f) for f in frames)
    if not at_exit or evidence.python_frames or evidence.interpreter.finalized is False:
        return None
    calls_python = any(is_interpreter(frame) for frame in evidence.working_frames[:8])
    calls_python &= evidence.acting_frame is not None
    if evidence.failure and not calls_python:
        return None
    return verdict(
        "finalization-order",
        "likely" if calls_python else "possible",
        evidence.suspects,
        f"{evidence.subject} cleaned up at process exit and "
        + (
            "called into Python, which was already gone."
            if calls_python
            else "crashed, probably on something already gone."
        ),
        [
            "The C library runs this code after Python has finished.",
            attempt(evidence),
        ],
        [advice.upgrade_or_report(evidence, evidence.suspect), _SKIP_TEARDOWN],
    )


@rule("finalization-order", "use-after-free")
def finalizer(evidence: Evidence) -> Diagnosis | None:
    """A `__del__` method made a memory fault during a collection or at exit, where objects are
    finalized in no particular order. Names on its line that hold None are cleared handles."""
    frame = next((f for f in evidence.python_frames if f.function == "__del__"), None)
    phase = evidence.crash.phase
    if frame is None or phase not in ("gc", "shutdown") or not evidence.is_memory_fault:
        return None
    null = is_null(evidence.fault)
    cleared = _cleared(evidence.python_frames[0]) if null else None
    when = "at exit" if phase == "shutdown" else "in a garbage collection"
    thing = (
        "a handle that had already been cleared" if null else "memory that had already been freed"
    )
    own = owner_of(frame) == USER
    return verdict(
        "finalization-order" if null else "use-after-free",
        "likely" if cleared or not null else "possible",
        [*evidence.suspects, owner_of(frame)],
        f"A finalizer (__del__) {when} {'used' if cleared else 'probably used'} {thing}.",
        [
            f"`{cleared}` is None, and the finalizer passes it to {evidence.actor}."
            if cleared
            else None,
            "Objects that die together are finalized in no particular order, so another "
            "finalizer can release what this one still needs.",
            attempt(evidence),
        ],
        [
            f"Do not use {evidence.suspect or 'native'} objects in __del__. Do that work in a "
            "close() method, or break the reference cycle that holds them."
            if own
            else advice.upgrade_or_report(evidence, evidence.suspect),
            None if null else advice.memcheck(evidence, "where the memory was freed"),
            "Close or delete such objects yourself before the program ends."
            if phase == "shutdown" and not own
            else None,
        ],
    )


@rule("finalization-order")
def teardown(evidence: Evidence) -> Diagnosis | None:
    """A memory fault while the interpreter was taking its modules and objects apart."""
    state = evidence.interpreter
    if not (evidence.is_memory_fault and evidence.crash.phase == "shutdown"):
        return None
    if state.finalizing is False or (state.finalizing is None and evidence.python_frames):
        return None  # an atexit handler runs in a whole interpreter
    only_python = evidence.suspect == CPYTHON
    return verdict(
        "finalization-order",
        "likely" if is_null(evidence.fault) else "possible",
        evidence.suspects,
        f"During shutdown, {evidence.actor} crashed, probably on something already cleaned up.",
        [
            attempt(evidence),
            "No package's native code is on the stack, only CPython's own."
            if only_python
            else None,
        ],
        [
            "Finish, close or cancel what is still open before the program ends.",
            advice.upgrade_or_report(evidence, evidence.suspect),
        ],
    )


def _cleared(frame: Frame) -> str | None:
    used = variables_used(frame)
    return next((name for name, variable in used.items() if variable.value == "None"), None)
