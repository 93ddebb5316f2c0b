"""Native code broke one of CPython's own rules."""

import re
from itertools import dropwhile, takewhile

from lastgasp.diagnosis import advice
from lastgasp.diagnosis.access import attempt
from lastgasp.diagnosis.evidence import Evidence
from lastgasp.diagnosis.rule import rule, verdict
from lastgasp.knowledge.frames import CPYTHON, function_is, is_binding, is_interpreter, is_runtime
from lastgasp.knowledge.phrases import USER, listed
from lastgasp.record.diagnosis import Diagnosis
from lastgasp.record.threads import Frame

_NO_GIL = re.compile(
    r"GIL held|without holding the GIL|no current thread|thread state is NULL|NULL tstate"
    r"|GIL is released|active (?:Python )?thread state|PyGILState_Check"
)
_MEASURES_TEXT = re.compile(r"(?:str|wcs)len")
_REFCOUNT = re.compile(
    r"deallocating (?:None|True|False|Not|Ellipsis|the empty|an? )|refcount|ref count"
    r"|object already tracked|Inconsistent interned|UNREF invalid|deletion of interned",
    re.IGNORECASE,
)


@rule("missing-gil")
def no_gil(evidence: Evidence) -> Diagnosis | None:
    """A thread is inside Python's C API, called by an extension, and does not hold the GIL. It is
    confirmed when CPython's own fatal error says the same."""
    state, failure = evidence.interpreter, evidence.failure
    if state.finalizing or state.finalized or evidence.fault.kind == "stack-guard":
        return None
    reported = bool(failure and _NO_GIL.search(failure.message or ""))
    call = _api_call(evidence)
    observed = call is not None and evidence.thread.holds_gil is False and not state.free_threaded
    if not (reported or observed):
        return None
    foreign = evidence.acting_frame is None and evidence.is_foreign_call
    stranger = evidence.thread.known_to_python is False
    certain = reported and observed and evidence.acting_frame and evidence.acting_frame.package
    return verdict(
        "missing-gil",
        "confirmed" if certain and not evidence.is_foreign_call else "likely",
        evidence.suspects,
        f"{evidence.subject} used Python objects without the GIL, the lock that guards them.",
        [
            f"The thread called into Python{evidence.location.replace(' in ', ' from ', 1)} and "
            "did not hold the GIL."
            if observed
            else None,
            "It is a native thread that Python has never heard of." if stranger else None,
        ],
        [
            "Load the library with ctypes.PyDLL, which keeps the GIL; ctypes.CDLL releases it."
            if foreign or (evidence.is_foreign_call and evidence.suspect == USER)
            else advice.upgrade_or_report(evidence, evidence.suspect),
            "Until then, avoid handing it Python objects that it keeps or calls back, such as "
            "file objects and callbacks."
            if evidence.suspect != USER
            else None,
        ],
    )


@rule("refcount")
def lost_reference(evidence: Evidence) -> Diagnosis | None:
    """CPython was about to free an object that must never be freed, such as None, or found a
    reference count that cannot be right."""
    failure = evidence.failure
    reported = failure and failure.kind == "python" and _REFCOUNT.search(failure.message or "")
    if not (
        reported or evidence.has_function("none_dealloc", "bool_dealloc", "notimplemented_dealloc")
    ):
        return None
    caller = evidence.acting_frame
    others = evidence.extension_packages
    return verdict(
        "refcount",
        "likely" if caller else "possible",
        evidence.suspects if caller else others or [evidence.python_caller],
        "An extension gives up references that it does not own, until an object in use is freed.",
        [
            f"The last reference was dropped by {evidence.actor}{evidence.location}. The "
            "mistake repeats many times before this, so that code is the first suspect."
            if caller
            else "The last reference was dropped by ordinary Python code. The extension that lost "
            "the others is not on the stack, so the package named is a guess."
        ],
        [
            advice.upgrade_or_report(evidence, evidence.suspect if caller else None),
            "To find the guilty call, see which one makes `sys.getrefcount(None)` fall."
            if "None" in ((failure and failure.message) or "")
            else None,
        ],
    )


@rule("refcount")
def damaged_object(evidence: Evidence) -> Diagnosis | None:
    """CPython's garbage collector crashed on an object that it was examining, in a process with
    extensions. One of those has probably freed an object that is still in use."""
    packages, top = evidence.extension_packages, evidence.native_top
    if not (evidence.is_memory_fault and packages and top) or evidence.acting_frame:
        return None
    named = any(function_is("collecting", frame) for frame in top)
    in_finalizer = any(frame.function == "__del__" for frame in evidence.python_frames)
    if not (named or (evidence.crash.phase == "gc" and not in_finalizer)):
        return None
    return verdict(
        "refcount",
        "possible",
        [*packages, CPYTHON],
        "The garbage collector met a damaged object. An extension may have freed it too early.",
        [
            attempt(evidence),
            "The collector is probably a victim, and the guilty code has left the stack. The "
            f"package named is a guess; those with native code include {listed(packages)}.",
        ],
        [advice.memcheck(evidence, "where the object was freed or overwritten")],
    )


@rule("use-after-free")
def dead_callback(evidence: Evidence) -> Diagnosis | None:
    """A C library called back into Python through ctypes or cffi, and it crashed before the Python
    function began: the callback object is gone."""
    top = evidence.native_top
    entry = next((i for i, frame in enumerate(top) if function_is("callbacks", frame)), None)
    if entry is None:
        entry = _unnamed_callback(evidence)
    stray = entry is None and _ran_data_beside_cffi(evidence)
    if stray:
        entry = 0
    if entry is None or evidence.fault.kind == "stack-guard" or evidence.signal == "SIGKILL":
        return None
    if any(_MEASURES_TEXT.search(frame.function or "") for frame in top[:entry]):
        return None  # the callback is alive, and was given a bad string
    if any(frame is evidence.acting_frame for frame in top[:entry]):
        return None
    return verdict(
        "use-after-free",
        "possible" if stray else "likely",
        [evidence.python_caller or USER],
        f"{evidence.subject} called a Python callback that had probably been garbage collected.",
        [
            "The library keeps only the callback's address, which does not keep the object alive.",
            "The processor was running bytes that are in no library and make no sense as code, as "
            "those of a freed cffi callback do. Any other jump into data looks the same."
            if stray
            else "The crash came on the way into the callback, before its first line ran.",
        ],
        [
            "Keep the CFUNCTYPE or ffi.callback object in a variable that lives as long as the "
            "library may call it, such as an attribute or a global."
        ],
    )


def _api_call(evidence: Evidence) -> Frame | None:
    """The function of CPython that an extension called and that the thread is still in."""
    frames = [frame for frame in evidence.working_frames if not frame.inlined]
    if evidence.thread.known_to_python is False:
        # Up to 3.11 such a thread borrows another's state, and can get far before it crashes.
        entries = [index for index, frame in enumerate(frames) if function_is("evaluators", frame)]
        frames = frames[max(entries, default=0) :]
    inside = list(takewhile(lambda f: is_interpreter(f) or is_runtime(f), frames))
    calls = [frame for frame in inside if is_interpreter(frame)]
    caller = frames[len(inside)] if len(inside) < len(frames) else None
    if not calls or caller is None or caller.kind != "native":
        return None
    return None if any(function_is("gil-free", frame) for frame in calls) else calls[-1]


def _unnamed_callback(evidence: Evidence) -> int | None:
    """With no symbols, a callback shows as the bindings, or the code that they made, being called
    by a library that is itself called through the bindings or runs a thread of its own."""
    top = evidence.native_top
    entries = (i for i, frame in enumerate(top) if is_binding(frame) or _is_trampoline(evidence, i))
    entry = next(entries, None)
    if entry is None:
        return None
    outer = list(dropwhile(is_binding, top[entry + 1 :]))
    if not outer or is_interpreter(outer[0]):
        return None
    own_thread = not evidence.python_frames and is_binding(top[entry])
    return entry if own_thread or any(map(is_binding, outer)) else None


def _ran_data_beside_cffi(evidence: Evidence) -> bool:
    """cffi writes a pointer over the code of a freed callback. Run as instructions, it can destroy
    the frame of the library that called, and end on one that is invalid or privileged."""
    fault = evidence.fault
    invalid = evidence.signal == "SIGILL" and fault.instruction is None
    privileged = fault.code == "SI_KERNEL" and fault.instruction and fault.access is None
    if not ((invalid or privileged) and evidence.native_top and _is_trampoline(evidence, 0)):
        return False
    has_cffi = any("/_cffi_backend." in library.path for library in evidence.crash.libraries)
    return has_cffi and evidence.acting_frame is None


def _is_trampoline(evidence: Evidence, index: int) -> bool:
    """libffi writes a few instructions for each callback, which are in no library."""
    fault, frame = evidence.fault, evidence.native_top[index]
    ran = fault.access not in ("execute", "return") and frame.address is not None
    return index == 0 and frame.library is None and ran
