"""Crashes that come from binaries which do not fit together.

Most healthy environments hold some conflict, so one counts only if the crashed stack involves it.
"""

from collections.abc import Iterable

from lastgasp.diagnosis.conflicts import Conflict
from lastgasp.diagnosis.conflicts.pybind11 import shared_pybind11_tables
from lastgasp.diagnosis.conflicts.runtimes import runtime_copies
from lastgasp.diagnosis.conflicts.symbols import misbound
from lastgasp.diagnosis.conflicts.versions import other_numpy, other_python, resized_types
from lastgasp.diagnosis.evidence import Evidence, owner_of
from lastgasp.diagnosis.rule import rule, verdict
from lastgasp.knowledge.frames import is_runtime, library_is
from lastgasp.knowledge.involvement import class_of, own_frames, pybind11_frame
from lastgasp.knowledge.names import bare_function, short_library
from lastgasp.knowledge.runtimes import RUNTIMES
from lastgasp.record.binaries import Binaries, Binding
from lastgasp.record.diagnosis import Cause, Confidence, Diagnosis
from lastgasp.record.threads import Frame

_NUMPY_TABLE = range(8, 8 * 400, 8)
"""Where numpy's table of functions has its entries."""
_ARRAY_CODE = ("pybind11::array", "pybind11::dtype", "pybind11::detail::npy_", "numpy::")


@rule("abi-mismatch")
def built_for_another_python(evidence: Evidence) -> Diagnosis | None:
    """The extension that crashed was compiled for another version of Python."""
    frame = _damaged_frame(evidence)
    conflict = _about(frame, other_python(_facts(evidence)))
    if conflict is None:
        return None
    return _blame(evidence, "abi-mismatch", "likely", conflict, _crashed_in(frame))


@rule("abi-mismatch")
def built_for_another_numpy(evidence: Evidence) -> Diagnosis | None:
    """An extension compiled for numpy 1 ran with numpy 2, and crashed on using it."""
    facts = _facts(evidence)
    frames = own_frames(evidence.crash)
    frame = next((frame for frame in frames if frame.package != "numpy"), None)
    conflict = _about(frame, other_numpy(facts))
    if conflict is None or frame is None:
        return None
    refused = facts.file(frame.library or "").numpy1 == "checked"
    if refused and facts.unset_global and _is_table_lookup(evidence):
        link = (
            f"It carried on without them, and crashed at address {evidence.fault.address:#x}, "
            "which fits a lookup in the missing table of numpy's functions."
        )
    elif (_is_damage(evidence) or evidence.signal == "SIGFPE") and (
        frame is not frames[0] or bare_function(frame.function or "").startswith(_ARRAY_CODE)
    ):
        link = "The crash came while that module was handling an array."
    else:
        return None
    return _blame(evidence, "abi-mismatch", "likely", conflict, link)


@rule("abi-mismatch")
def built_for_another_layout(evidence: Evidence) -> Diagnosis | None:
    """A Cython extension crashed after warning that another package's type had changed size."""
    frame = _damaged_frame(evidence)
    callers = {one.library for one in own_frames(evidence.crash)}
    for conflict in resized_types(_facts(evidence)):
        if frame is None or conflict.severity == "note" or callers.isdisjoint(conflict.files):
            continue
        if frame.library in conflict.files:
            return _blame(evidence, "abi-mismatch", "likely", conflict, _crashed_in(frame))
        if frame.package in conflict.packages:
            link = f"The crash came in {frame.package}, below a call from that extension."
            return _blame(evidence, "abi-mismatch", "possible", conflict, link)
    return None


@rule("abi-mismatch")
def shared_pybind11_table(evidence: Evidence) -> Diagnosis | None:
    """Modules from different toolchains share pybind11's table of classes, and one crashed
    while using it.
    """
    frame = pybind11_frame(evidence.crash) if _is_damage(evidence) else None
    conflicts = sorted(shared_pybind11_tables(_facts(evidence)), key=lambda c: c.severity == "note")
    conflict = _about(frame, conflicts)
    if conflict is None or frame is None or (conflict.severity == "note" and not frame.function):
        return None
    name = short_library(frame.library or "")
    doing = "was using that table" if frame.function else "was being imported, which fills it"
    others_first = sorted(conflict.packages, key=lambda package: package == frame.package)
    return _blame(
        evidence,
        "abi-mismatch",
        "likely" if frame.function and conflict.severity != "note" else "possible",
        conflict._replace(packages=others_first),
        f"The crash came while {name} {doing}.",
    )


@rule("library-clash")
def symbol_from_another_library(evidence: Evidence) -> Diagnosis | None:
    """A call landed in another library's function of the same name, or used a class of which
    another library had replaced a part, and crashed there.
    """
    facts = _facts(evidence)
    for binding in sorted(facts.bindings, key=lambda binding: binding.weak):
        conflict = misbound(facts, binding)
        link = _landed_wrongly(evidence, binding) or _mixed_class(evidence, binding)
        if conflict and link:
            sure = not binding.weak and _is_damage(evidence)
            return _blame(
                evidence, "library-clash", "likely" if sure else "possible", conflict, link
            )
    return None


@rule("library-clash")
def two_copies_of_a_runtime(evidence: Evidence) -> Diagnosis | None:
    """A library such as OpenMP, Qt or Python itself is loaded twice. One copy ended the process,
    or crashed while the other was in use on the same thread.
    """
    frame = _innermost(evidence)
    if frame is None or frame.library is None:
        return None
    on_stack = {one.library for one in evidence.frames}
    for conflict in runtime_copies(_facts(evidence)):
        runtime = RUNTIMES[conflict.subject or ""]
        if not runtime.includes(frame.library):
            continue
        if len(on_stack.intersection(conflict.files)) > 1:
            link = "The thread that crashed had gone from one copy into another."
        elif runtime.aborts and evidence.signal == "SIGABRT":
            link = (
                f"{short_library(frame.library)} ended the process, as it does on meeting a copy."
            )
        else:
            continue
        return _blame(evidence, "library-clash", "likely", conflict, link)
    return None


def _facts(evidence: Evidence) -> Binaries:
    return evidence.crash.binaries or Binaries()


def _is_damage(evidence: Evidence) -> bool:
    """The way that misread memory ends, as opposed to an error that the program reported."""
    failure = evidence.failure
    return evidence.is_memory_fault or (failure is not None and failure.kind == "allocator")


def _is_table_lookup(evidence: Evidence) -> bool:
    return evidence.is_memory_fault and (evidence.fault.address or 0) in _NUMPY_TABLE


def _damaged_frame(evidence: Evidence) -> Frame | None:
    return next(iter(own_frames(evidence.crash)), None) if _is_damage(evidence) else None


def _innermost(evidence: Evidence) -> Frame | None:
    """The innermost frame in any library but the C library."""
    frames = (frame for frame in evidence.native_top if frame.library)
    return next((frame for frame in frames if not library_is("c-libraries", frame)), None)


def _about(frame: Frame | None, conflicts: Iterable[Conflict]) -> Conflict | None:
    return next((one for one in conflicts if frame and frame.library in one.files), None)


def _crashed_in(frame: Frame | None) -> str | None:
    return f"The crash came in {short_library(frame.library or '')}." if frame else None


def _landed_wrongly(evidence: Evidence, binding: Binding) -> str | None:
    calls = {(call.caller, call.symbol) for call in _facts(evidence).calls}
    frames = [_innermost(evidence), *own_frames(evidence.crash)[:1]]
    inside = any(frame and frame.library == binding.bound_to for frame in frames)
    if inside and (binding.caller, binding.symbol) in calls:
        return "The crash came during that call."
    return None


def _mixed_class(evidence: Evidence, binding: Binding) -> str | None:
    call = next(iter(_facts(evidence).calls), None)
    if call is None or not _is_damage(evidence) or binding.weak:
        return None
    scope = class_of(call.symbol)
    acting = next((f for f in evidence.native_top if f.library and not is_runtime(f)), None)
    if scope is None or scope != class_of(binding.symbol) or acting is None:
        return None
    if acting.library not in (call.caller, call.target, binding.bound_to):
        return None
    return (
        f"{short_library(call.caller)} crashed in a call to {bare_function(call.symbol)}, so it "
        f"was running a mix of two versions of {scope}."
    )


def _blame(
    evidence: Evidence, cause: Cause, confidence: Confidence, conflict: Conflict, link: str | None
) -> Diagnosis:
    """`link` is the sentence that ties the conflict to this crash."""
    on_stack = (owner_of(frame) for frame in own_frames(evidence.crash))
    culprits: list[str | None] = [*conflict.packages] or [next(on_stack, evidence.suspect)]
    sentences = [*conflict.evidence, link]
    return verdict(cause, confidence, culprits, conflict.summary, sentences, [conflict.remedy])
