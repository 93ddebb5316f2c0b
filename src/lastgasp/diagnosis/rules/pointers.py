"""What the bad address alone says, when no deeper cause shows."""

from lastgasp.diagnosis import advice
from lastgasp.diagnosis.access import attempt, is_null
from lastgasp.diagnosis.evidence import Evidence
from lastgasp.diagnosis.rule import rule, verdict
from lastgasp.knowledge.phrases import USER
from lastgasp.record.diagnosis import Diagnosis


@rule("bad-pointer")
def truncated_pointer(evidence: Evidence) -> Diagnosis | None:
    """In a ctypes call, the address is the low 32 bits of a valid one."""
    if evidence.fault.kind != "truncated" or not evidence.is_foreign_call:
        return None
    return verdict(
        "bad-pointer",
        "likely",
        [evidence.python_caller or USER],
        "A 64-bit pointer was cut to 32 bits on its way through ctypes.",
        [
            attempt(evidence),
            "ctypes takes every result and number for a C int unless told otherwise.",
        ],
        [
            "Set `restype = ctypes.c_void_p` on the function that returns the pointer, and "
            "`argtypes` on each function that takes it."
        ],
    )


@rule("use-after-free", "out-of-bounds")
def dangling_array(evidence: Evidence) -> Diagnosis | None:
    """The address is inside a numpy array's data, and the memory is not there. If the array's start
    still is, its shape or strides are too large."""
    fault = evidence.fault
    if fault.array is None or fault.kind not in (
        "unmapped",
        "past-mapping",
        "garbage",
        "wild-index",
    ):
        return None
    if fault.array_starts_in_memory:
        return verdict(
            "out-of-bounds",
            "likely",
            [evidence.python_caller, *evidence.suspects],
            f"The array `{fault.array}` claims more memory than lies behind it.",
            [f"Its start is there, but its shape and strides reach {fault.address or 0:#x}."],
            ["Check the shape, strides or length with which the array was made."],
        )
    return verdict(
        "use-after-free",
        "likely",
        [USER, *evidence.suspects] if evidence.python_caller else evidence.suspects,
        f"The array `{fault.array}` is a view of memory that has been given back to the system.",
        [
            f"Its data should be at {fault.address or 0:#x}, where the process has no memory.",
            "An array made on a buffer or a pointer does not always keep its owner (SharedMemory, "
            "mmap, a C object) open.",
        ],
        [
            "Keep the owner alive and open for as long as the array is used, or copy the array.",
            advice.memcheck(evidence, "the line that released it"),
        ],
    )


@rule("use-after-free")
def freed_memory(evidence: Evidence) -> Diagnosis | None:
    """The pointer was read from memory that an allocator has marked as freed, or points where
    memory used to be; or an index turns out to be an address, as when its block was reused."""
    kind = evidence.fault.kind
    if kind not in ("poison", "unmapped", "pointer-as-index"):
        return None
    return verdict(
        "use-after-free",
        "likely" if kind == "poison" else "possible",
        evidence.suspects,
        f"{evidence.subject} {'used' if kind == 'poison' else 'may have used'} memory that had "
        f"already been freed{evidence.location}.",
        [attempt(evidence)],
        [
            "Keep a reference to the object that owns the data for as long as anything uses it.",
            advice.memcheck(evidence, "where it was freed"),
        ],
    )


@rule("out-of-bounds")
def out_of_bounds(evidence: Evidence) -> Diagnosis | None:
    """An index took a valid pointer out of its memory, or an access ran off a block's end."""
    fault = evidence.fault
    if fault.kind not in ("wild-index", "past-mapping"):
        return None
    from_inside = (
        fault.region is not None and (fault.pointer or fault.region.end) < fault.region.end
    )
    seen = fault.kind == "wild-index" or from_inside
    return verdict(
        "out-of-bounds",
        "likely" if seen else "possible",
        evidence.suspects,
        f"{evidence.subject} {'went' if seen else 'probably went'} outside an array or a "
        f"table{evidence.location}.",
        [attempt(evidence)],
        _usual_steps(evidence),
    )


@rule("null-dereference")
def null_pointer(evidence: Evidence) -> Diagnosis | None:
    """The address is zero or just above it."""
    if not (evidence.is_memory_fault and is_null(evidence.fault)):
        return None
    verb = "called a function through" if evidence.fault.access == "execute" else "followed"
    return verdict(
        "null-dereference",
        "likely" if evidence.fault.kind else "possible",
        evidence.suspects,
        f"{evidence.subject} {verb} a null pointer{evidence.location}: something that it "
        "expected to exist was missing.",
        [attempt(evidence)],
        _usual_steps(evidence),
    )


@rule("bad-pointer")
def bad_pointer(evidence: Evidence) -> Diagnosis | None:
    """Any other address that cannot be used: text, garbage, misaligned or read-only."""
    fault = evidence.fault
    if not evidence.is_memory_fault or fault.address is None:
        return None
    overwritten = fault.kind in ("text", "garbage", "truncated")
    return verdict(
        "bad-pointer",
        "possible" if overwritten or fault.kind is None else "likely",
        evidence.suspects,
        f"{evidence.subject} followed a bad pointer{evidence.location}.",
        [
            attempt(evidence),
            f"It lies in the data of the array `{fault.array}`." if fault.array else None,
            "Such a value usually comes from memory that was freed, overwritten or never set, "
            "possibly by other code."
            if overwritten
            else None,
        ],
        [
            advice.memcheck(evidence, "whether it was freed or overwritten")
            if overwritten
            else None,
            "Pass a fresh, writable copy of the data."
            if fault.kind in ("protected", "misaligned")
            else None,
            *_usual_steps(evidence)[overwritten:],
        ],
    )


@rule("unknown")
def unexplained(evidence: Evidence) -> Diagnosis | None:
    """Nothing else applies. The culprit is the innermost package on the stack."""
    ended = f"died of {evidence.signal}" if evidence.signal else "crashed"
    return verdict(
        "unknown",
        "possible",
        evidence.suspects,
        f"The process {ended}"
        + (f" inside {evidence.actor}" if evidence.suspect not in (None, USER) else "")
        + ". The evidence does not show why.",
        remedies=[
            advice.CAPTURE
            if evidence.crash.source in ("text", "core")
            else advice.upgrade_or_report(evidence, evidence.suspect),
            "For the native stack, run it without --no-ptrace, where ptrace is allowed."
            if evidence.crash.source == "faulthandler"
            else None,
        ],
    )


def _usual_steps(evidence: Evidence) -> list[str | None]:
    foreign = evidence.is_foreign_call and evidence.python_caller == USER
    return [
        "Check this call's arguments, `argtypes` and `restype`: ctypes and cffi cannot."
        if foreign
        else advice.check_arguments(evidence),
        advice.upgrade_or_report(evidence, evidence.suspect),
    ]
