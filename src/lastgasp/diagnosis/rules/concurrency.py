"""Threads and forks."""

from collections import Counter
from itertools import takewhile

from lastgasp.diagnosis import advice
from lastgasp.diagnosis.access import attempt
from lastgasp.diagnosis.evidence import Evidence, owner_of
from lastgasp.diagnosis.rule import rule, verdict
from lastgasp.knowledge.frames import CPYTHON, is_plumbing, is_waiting
from lastgasp.knowledge.names import readable_function, short_library
from lastgasp.knowledge.phrases import USER, count
from lastgasp.record.diagnosis import Diagnosis
from lastgasp.record.threads import Frame, Thread

_OPENMP = ("libgomp", "libomp", "libiomp")
_KEEP_APART = (
    "Give each thread its own object, or hold one threading.Lock around these calls. "
    "If the crash also comes with one thread, it is not a race."
)
_WAITS_FOR_GIL = ("take_gil", "PyEval_RestoreThread", "PyGILState_Ensure")


@rule("fork-unsafety")
def threads_lost_in_fork(evidence: Evidence) -> Diagnosis | None:
    """A forked process crashed in a library whose threads were left behind in the parent."""
    process = evidence.crash.process
    libraries = [f.library for f in evidence.native_top if _is_extension(f) or _is_pool(f)]
    library = next((path for path in libraries if path in process.threaded_libraries), None)
    if library is None or evidence.signal in ("SIGFPE", "SIGILL"):
        return None
    owner = next(owner_of(frame) for frame in evidence.native_top if frame.library == library)
    name = evidence.name(owner) if owner not in (None, USER) else short_library(library)
    return verdict(
        "fork-unsafety",
        "likely",
        [owner or evidence.suspect, USER],
        f"A forked process used {name}, whose threads exist only in the parent.",
        [
            f"The parent had {count(process.threads_at_fork or 0, 'thread')} when it forked, and "
            "fork copies only the one that calls it.",
            f"The stacks that the others left behind show them running {short_library(library)}.",
            attempt(evidence),
        ],
        [
            'Start workers with multiprocessing.get_context("spawn"), or create connections, '
            "sessions and models only after the fork."
        ],
    )


@rule("data-race")
def two_threads_in_one_library(evidence: Evidence) -> Diagnosis | None:
    """Memory went bad while two of the program's Python threads were in the same package's native
    code. A library's own worker threads, and idle ones, do not count."""
    acting, failure = evidence.acting_frame, evidence.failure
    corrupt = evidence.is_memory_fault or (failure is not None and failure.kind == "allocator")
    if not (corrupt and acting and evidence.python_frames):
        return None
    if evidence.thread.holds_gil and not evidence.interpreter.free_threaded:
        return None
    others = [thread for thread in evidence.crash.threads if not thread.crashed]
    rival = next((thread for thread in others if _working_in(thread, acting)), None)
    earlier = next((thread for thread in others if thread.made_same_call), None)
    if (thread := rival or earlier) is None:
        return None
    functions = {frame.function for frame in thread.frames if _is_extension(frame)}
    same = next(
        filter(None, (f.function for f in evidence.native_top if f.function in functions)), None
    )
    place = readable_function(same) if same else short_library(acting.library or "")
    return verdict(
        "data-race",
        "likely" if same else "possible",
        [*evidence.suspects, USER],
        f"Two threads {'were' if rival else 'may have been'} inside {evidence.actor} at once, and "
        "one found its data broken.",
        [
            f"Thread {thread.name or thread.id} was also in {place}"
            + ("" if rival else " in its last call, with the same data")
            + ". The GIL is released there, so it did not keep the two apart.",
            attempt(evidence),
        ],
        [
            _KEEP_APART,
            advice.upgrade_or_report(evidence, evidence.suspect),
        ],
    )


@rule("data-race")
def bystander_of_a_race(evidence: Evidence) -> Diagnosis | None:
    """A thread met overwritten memory while two other Python threads were in one native function of
    a package. Their race may have done the damage."""
    failure = evidence.failure
    overwritten = evidence.fault.kind in ("garbage", "text", "unmapped")
    if not (overwritten or (failure is not None and failure.kind == "allocator")):
        return None
    entries = [_entry(thread) for thread in evidence.crash.threads if not thread.crashed]
    counts = Counter((f.package, f.function or f.offset) for f in entries if f)
    shared = next((f for f in entries if f and counts[f.package, f.function or f.offset] > 1), None)
    if shared is None:
        return None
    place = readable_function(shared.function) if shared.function else "the same native function"
    return verdict(
        "data-race",
        "possible",
        [shared.package, USER],
        f"Memory went bad while several threads were inside {evidence.name(shared.package)}.",
        [
            f"At least two other threads were in {place} without the GIL, and this thread may "
            "only be their victim.",
            attempt(evidence),
        ],
        [_KEEP_APART, advice.memcheck(evidence, "what overwrites the memory")],
    )


def _entry(thread: Thread) -> Frame | None:
    """The package's function that a working Python thread called."""
    called = [f for f in takewhile(lambda f: f.kind == "native", thread.frames) if _is_extension(f)]
    owned = [frame for frame in called if frame.package not in (None, CPYTHON)]
    return owned[-1] if owned and _working_in(thread, owned[-1]) else None


def _working_in(thread: Thread, acting: Frame) -> Frame | None:
    """The frame by which another Python thread is in the same library or package."""
    top = list(takewhile(lambda frame: frame.kind == "native", thread.frames))
    if len(top) == len(thread.frames):
        return None
    contending = any(frame.function in _WAITS_FOR_GIL for frame in top)
    in_allocator = any("lll_lock_wait_private" in (frame.function or "") for frame in top)
    if is_waiting(thread) and not (contending or in_allocator):
        return None
    same = (f for f in top if f.library == acting.library or f.package == (acting.package or ""))
    return next((frame for frame in same if _is_extension(frame)), None)


def _is_extension(frame: Frame) -> bool:
    return frame.library is not None and not is_plumbing(frame)


def _is_pool(frame: Frame) -> bool:
    return short_library(frame.library or "").startswith(_OPENMP) and frame.package != CPYTHON
