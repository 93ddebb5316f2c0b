"""Memory was overwritten, and somebody noticed later."""

from itertools import takewhile

from lastgasp.diagnosis import advice
from lastgasp.diagnosis.access import attempt
from lastgasp.diagnosis.evidence import Evidence
from lastgasp.diagnosis.rule import rule, verdict
from lastgasp.knowledge.frames import CPYTHON, function_is
from lastgasp.record.diagnosis import Diagnosis


@rule("heap-corruption")
def broken_heap(evidence: Evidence) -> Diagnosis | None:
    """An allocator reported damage to its records, or crashed on them. The code that called it is
    probably a victim, so the package that the user's line called is named first."""
    failure = evidence.failure
    message = (failure.message or "") if failure else ""
    reported = failure is not None and (failure.kind == "allocator" or "pad byte" in message)
    top = takewhile(lambda frame: frame is not evidence.acting_frame, evidence.native_top[:6])
    inside = any(function_is("allocators", frame) for frame in top)
    if not (reported or (inside and (evidence.is_memory_fault or evidence.signal == "SIGABRT"))):
        return None
    twice = "double free" in message and "corruption (out)" not in message
    misuse = twice or "invalid pointer" in message
    suspects = [name for name in evidence.suspects if name != CPYTHON]
    named = suspects if misuse else [evidence.called_package, *suspects]
    return verdict(
        "heap-corruption",
        "likely" if reported else "possible",
        named if any(named) else evidence.extension_packages or evidence.suspects,
        "Native code freed a block of memory twice, or overwrote it."
        if twice
        else "Native code wrote outside its memory, or freed it wrongly, some time before this.",
        [
            f'The memory allocator found its records damaged: "{message}".'
            if reported
            else "The memory allocator itself crashed, on its own records.",
            attempt(evidence),
            f"{evidence.subject} only used the allocator next, so it is probably a victim and the "
            "package named is a guess."
            if not misuse
            else f"{evidence.subject} was freeing the block; other code may have damaged it first.",
        ],
        [advice.memcheck(evidence, "the guilty write or free when it happens")],
    )


@rule("out-of-bounds")
def smashed_stack(evidence: Evidence) -> Diagnosis | None:
    """An overflow that the compiler's checks caught, or a return to an overwritten address."""
    failure = evidence.failure
    caught = failure is not None and failure.kind == "fortify"
    if not (caught or evidence.fault.access == "return"):
        return None
    return verdict(
        "out-of-bounds",
        "likely",
        evidence.suspects,
        f"{evidence.subject} wrote past the end of a fixed-size buffer{evidence.location}.",
        [
            f'A check that the compiler added says: "{failure.message}".'
            if caught and failure
            else "The function's return address had been overwritten.",
            attempt(evidence),
        ],
        [
            "Look for an unusually long string, path or list in the call.",
            advice.upgrade_or_report(evidence, evidence.suspect),
        ],
    )
