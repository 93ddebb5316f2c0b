"""The thread ran out of stack."""

from collections import Counter

from lastgasp.diagnosis import advice
from lastgasp.diagnosis.evidence import Evidence, owner_of
from lastgasp.diagnosis.rule import rule, verdict
from lastgasp.knowledge.frames import CPYTHON
from lastgasp.knowledge.names import readable_function
from lastgasp.knowledge.phrases import USER, size
from lastgasp.knowledge.recursion import identity
from lastgasp.record.diagnosis import Diagnosis

_DEEP = 20
"""Repeats that make a recursion worth naming."""
_DEEP_ALONE = 300
"""Frames in a recursion that suggest an overflow where the address is not known."""
_USUAL_STACK = 8 << 20


@rule("stack-overflow")
def stack_exhausted(evidence: Evidence) -> Diagnosis | None:
    """The fault is just past the end of the thread's stack. The owner of the repeating frames is
    blamed; in a log, a very long recursion is enough."""
    counts = Counter(map(identity, evidence.frames))
    repeating = [frame for frame in evidence.frames if counts[identity(frame)] >= _DEEP]
    observed = evidence.fault.kind == "stack-guard"
    deep = len(repeating) >= _DEEP_ALONE
    if not (observed or (deep and evidence.is_memory_fault and evidence.fault.kind is None)):
        return None
    telling = [f for f in repeating if owner_of(f) != CPYTHON and not f.inlined] or repeating
    owners = Counter(filter(None, map(owner_of, telling)))
    culprits = [owner for owner, _ in owners.most_common()] or evidence.suspects
    name = next((readable_function(f.function) for f in telling if f.function), None)
    region = evidence.fault.region
    room = region.end - region.start if region else None
    small = room is not None and room < _USUAL_STACK // 2
    if culprits == [CPYTHON]:  # such as freeing or printing a deeply nested object
        culprits = [evidence.python_caller or CPYTHON, CPYTHON]
    ran = "ran" if observed else "probably ran"
    return verdict(
        "stack-overflow",
        "likely" if observed else "possible",
        [*culprits, USER if small else None],
        f"{name or 'A function'} called itself until the thread {ran} out of stack."
        if repeating
        else f"{evidence.subject} needed more stack than the thread has{evidence.location}.",
        [
            "The fault is just past the end of the thread's stack." if observed else None,
            f"That stack is {size(room)}" + (f"; {size(_USUAL_STACK)} is usual." if small else ".")
            if room
            else None,
            "Python's recursion limit is there to stop this, so it may have been raised."
            if any(frame.kind == "python" for frame in repeating)
            else None,
        ],
        [
            "Look for input that is deeply nested or refers to itself, and flatten or split it."
            if repeating
            else advice.upgrade_or_report(evidence, evidence.suspect),
            "For a larger stack, run `ulimit -s 65536` first."
            if evidence.thread.main is not False or evidence.thread.known_to_python is False
            else "For a larger stack, call threading.stack_size(64 << 20) before you start it.",
        ],
    )
