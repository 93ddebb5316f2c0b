"""Revises a diagnosis with the results of experiments.

`confirmed` needs both halves: the cause observed or shown, and the culprit observed or shown.
That a change stops the crash is not enough, because nearly any change moves things in memory.
"""

from lastgasp.diagnosis.evidence import Evidence, owner_of
from lastgasp.knowledge.frames import CPYTHON
from lastgasp.knowledge.phrases import USER
from lastgasp.record.diagnosis import Cause, Diagnosis, Remedy
from lastgasp.record.experiments import Experiment

SYMPTOMS = (
    *("null-dereference", "use-after-free", "out-of-bounds"),
    *("bad-pointer", "heap-corruption", "unknown"),
)
"""Causes that a deeper one can produce."""

_TESTS: dict[Cause, str] = {
    "data-race": "one-thread",
    "fork-unsafety": "spawn",
    "stack-overflow": "larger-stack",
}
"""For a cause, the experiment that takes it away and little else."""
_READ_FROM_THE_PROCESS = (
    *("refcount", "uncaught-cxx-exception", "assertion", "missing-gil"),
    *("mapped-file", "arithmetic", "illegal-instruction"),
)
_SHALLOW = ("null-dereference", "out-of-bounds", "assertion")
"""What a mismatch between packages can look like."""
_BETWEEN_PACKAGES = ("abi-mismatch", "library-clash")
_SUMMARIES: dict[Cause, str] = {
    "data-race": "Threads get in each other's way inside {actor}.",
    "fork-unsafety": "{subject} does not survive being used in a forked process.",
    "stack-overflow": "{subject} needs more stack than the thread has.",
    "use-after-free": "A C library called a ctypes callback that had already been freed.",
    "library-clash": "{subject} crashes only when another package is loaded before it.",
    "finalization-order": "At exit, {actor} used something that was already cleaned up.",
}
_HEDGES = ("may have", "probably")


class _Results:
    def __init__(self, evidence: Evidence) -> None:
        self.all = evidence.crash.experiments
        self.cured = {experiment.name for experiment in self.all if experiment.cured}
        self.releases = [e.package for e in self.all if e.cured and e.package]
        """The packages of which another release stops the crash."""
        rate = next((e for e in self.all if e.name == "repeat"), None)
        self.steady = rate is not None and 1 < rate.runs == rate.crashes
        self.memory_is_sound = self.effect("memcheck") == "none"

    def effect(self, name: str) -> str | None:
        return next((experiment.effect for experiment in self.all if experiment.name == name), None)


def is_refuted(evidence: Evidence, diagnosis: Diagnosis) -> bool:
    """The crash came all the same when its supposed cause was taken away."""
    test = _TESTS.get(diagnosis.cause) if diagnosis.cause != "stack-overflow" else None
    return test is not None and _Results(evidence).effect(test) == "same"


def revise(evidence: Evidence, diagnosis: Diagnosis) -> None:
    results = _Results(evidence)
    if not results.all:
        return
    _deepen_cause(evidence, diagnosis, results)
    _reorder_culprits(diagnosis, results)
    if _is_proven(evidence, diagnosis, results):
        diagnosis.confidence = "confirmed"
        if diagnosis.cause in _SUMMARIES and any(word in diagnosis.summary for word in _HEDGES):
            diagnosis.summary = _summary(evidence, diagnosis.cause)
    cures = sorted((e for e in results.all if e.cured and e.remedy), key=_size_of_change)
    has_fix = any(not cure.hides for cure in cures)
    diagnosis.remedies = [*map(_remedy, cures), *([] if has_fix else diagnosis.remedies)]


def _deepen_cause(evidence: Evidence, diagnosis: Diagnosis, results: _Results) -> None:
    """Only a symptom gives way to what an experiment shows."""
    if diagnosis.cause not in (*SYMPTOMS, "assertion", "uncaught-cxx-exception"):
        return
    cause: Cause
    if "keep-callbacks" in results.cured:
        cause = "use-after-free"
        diagnosis.culprits = [evidence.python_caller or USER]
    elif "spawn" in results.cured:
        cause = "fork-unsafety"
    elif "one-thread" in results.cured and not results.steady:
        cause = "data-race"
    elif "larger-stack" in results.cured:
        cause = "stack-overflow"
    elif "import-order" in results.cured and results.steady and results.memory_is_sound:
        cause = "library-clash"
    else:
        return
    if cause != diagnosis.cause:
        diagnosis.cause, diagnosis.confidence, diagnosis.remedies = cause, "likely", []
        diagnosis.summary = _summary(evidence, cause)


def _summary(evidence: Evidence, cause: Cause) -> str:
    return _SUMMARIES[cause].format(actor=evidence.actor, subject=evidence.subject)


def _reorder_culprits(diagnosis: Diagnosis, results: _Results) -> None:
    """The package whose version decides the crash is often not on the stack."""
    first = next(iter(diagnosis.culprits), None)
    tried = any(e.package == first and e.effect == "same" for e in results.all)
    keeps_place = first in results.releases or first == USER or diagnosis.confidence == "confirmed"
    if not keeps_place and (tried or diagnosis.cause in ("heap-corruption", "refcount")):
        diagnosis.culprits = [*results.releases, *diagnosis.culprits]
    diagnosis.culprits = list(dict.fromkeys([*diagnosis.culprits, *results.releases]))


def _is_proven(evidence: Evidence, diagnosis: Diagnosis, results: _Results) -> bool:
    cause, first = diagnosis.cause, next(iter(diagnosis.culprits), None)
    seen = diagnosis.confidence == "likely"
    acted = evidence.acting_frame is not None and owner_of(evidence.acting_frame) == first
    decides = first in results.releases
    if first is None or (results.effect("environment-check") == "found" and cause in _SHALLOW):
        return False
    if cause == "stack-overflow" and seen and decides:
        return True  # the overflow was observed, and no stack is enough for an endless recursion
    if cause in _TESTS:
        return _TESTS[cause] in results.cured and (acted or decides)
    if cause == "finalization-order":
        alone = all(library.package in (None, CPYTHON) for library in evidence.crash.libraries)
        culprit_known = acted or (first == CPYTHON and alone)
        no_deeper = results.effect("memcheck") != "found"
        return (
            seen and culprit_known and no_deeper and (decides or "skip-teardown" in results.cured)
        )
    if cause in _BETWEEN_PACKAGES:
        # The mismatch was read from the binaries, and changing one side of it stops the crash.
        from_binaries = evidence.crash.binaries is not None or evidence.interpreter.size_warnings
        moved = {pin.partition("==")[0] for e in results.all if e.cured for pin in e.pins}
        sides = set(diagnosis.culprits[:2])
        return seen and bool(from_binaries) and not sides.isdisjoint({*moved, *results.releases})
    if cause in _READ_FROM_THE_PROCESS:
        return seen and acted and results.releases == [first]
    if evidence.crash.memcheck and evidence.crash.memcheck.misuse and results.releases == [first]:
        return seen  # the checker saw the error, and sees none with that release
    if cause in ("null-dereference", "out-of-bounds"):
        nothing_deeper = results.steady and results.memory_is_sound and results.cured == {"release"}
        return seen and acted and nothing_deeper and results.releases == [first]
    if cause == "use-after-free":
        return "keep-callbacks" in results.cured and evidence.python_caller == first
    # One match with the low half of a valid address could be chance, but not one on every run.
    return diagnosis.rule == "truncated-pointer" and results.effect("repeat") == "found"


def _size_of_change(cure: Experiment) -> tuple[bool, bool, int]:
    """Fixes before workarounds; a release without the bug first, and the fewest pins."""
    return cure.hides, not cure.pins, len(cure.pins)


def _remedy(cure: Experiment) -> Remedy:
    remedy = Remedy(summary=cure.remedy or "", verified=True, pins=cure.pins)
    remedy.kind = "workaround" if cure.hides else "fix"
    return remedy
