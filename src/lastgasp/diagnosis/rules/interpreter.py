"""Native code broke one of CPython's own rules."""

import re
from itertools import takewhile

from lastgasp.diagnosis import advice
from lastgasp.diagnosis.evidence import Evidence
from lastgasp.diagnosis.rule import rule, verdict
from lastgasp.knowledge.frames import function_is, is_binding, is_interpreter, is_runtime
from lastgasp.knowledge.phrases import USER
from lastgasp.record.diagnosis import Diagnosis
from lastgasp.record.threads import Frame

_NO_GIL = re.compile(
    r"GIL held|without holding the GIL|no current thread|thread state is NULL|NULL tstate"
    r"|GIL is released|active Python thread state|PyGILState_Check"
)
_REFCOUNT = re.compile(
    r"deallocating (?:None|True|False|Not|Ellipsis|the empty|an? )|refcount|ref count"
    r"|GC object already tracked|Inconsistent interned|UNREF invalid|deletion of interned",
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
    loaded = [
        package.name for package in evidence.crash.packages if package.name not in evidence.suspects
    ]
    extensions = {library.package for library in evidence.crash.libraries}
    others = [name for name in loaded if name in extensions]
    return verdict(
        "refcount",
        "likely" if caller else "possible",
        evidence.suspects
        if caller
        else [*others[:3], evidence.python_caller if not others else None],
        "An extension gives up references that it does not own, until an object in use is freed.",
        [
            f"The last reference was dropped by {evidence.actor}{evidence.location}. The "
            "mistake repeats many times before this, so that code is the first suspect."
            if caller
            else "The last reference was dropped by ordinary Python code. The extension that lost "
            "the others is not on the stack."
        ],
        [
            advice.upgrade_or_report(evidence, evidence.suspect if caller else None),
            "To find the guilty call, see which one makes `sys.getrefcount(None)` fall."
            if "None" in ((failure and failure.message) or "")
            else None,
        ],
    )


@rule("use-after-free")
def dead_callback(evidence: Evidence) -> Diagnosis | None:
    """A C library called back into Python through ctypes or cffi, and it crashed before the Python
    function began: the callback object is gone."""
    top = evidence.native_top
    entry = next((i for i, frame in enumerate(top) if function_is("callbacks", frame)), None)
    if entry is None:
        entry = _unnamed_callback(evidence)
    if entry is None or evidence.fault.kind == "stack-guard":
        return None
    if any(frame is evidence.acting_frame for frame in top[:entry]):
        return None
    return verdict(
        "use-after-free",
        "likely",
        [evidence.python_caller or USER],
        f"{evidence.subject} called a Python callback that had already been garbage collected.",
        [
            "The library keeps only the callback's address, which does not keep the object alive.",
            "The crash came on the way into the callback, before its first line ran.",
        ],
        [
            "Keep the CFUNCTYPE or ffi.callback object in a variable that lives as long as the "
            "library may call it, such as an attribute or a global."
        ],
    )


def _api_call(evidence: Evidence) -> Frame | None:
    """The function of CPython that an extension called and that the thread is still in."""
    frames = [frame for frame in evidence.working_frames if not frame.inlined]
    inside = list(takewhile(lambda f: is_interpreter(f) or is_runtime(f), frames))
    calls = [frame for frame in inside if is_interpreter(frame)]
    caller = frames[len(inside)] if len(inside) < len(frames) else None
    if not calls or caller is None or caller.kind != "native":
        return None
    return None if any(function_is("gil-free", frame) for frame in calls) else calls[-1]


def _unnamed_callback(evidence: Evidence) -> int | None:
    """With no symbols, a callback shows as the bindings both inside and outside of the library."""
    top = evidence.native_top
    bindings = [index for index, frame in enumerate(top) if is_binding(frame)]
    library = next((i for i, frame in enumerate(top) if frame is evidence.acting_frame), None)
    if library is None or not bindings or not bindings[0] < library < bindings[-1]:
        return None
    return bindings[0]
