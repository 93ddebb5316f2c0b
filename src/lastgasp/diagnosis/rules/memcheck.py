"""Memory errors that `run --memcheck` saw."""

from itertools import takewhile

from lastgasp.diagnosis.advice import upgrade_or_report
from lastgasp.diagnosis.evidence import Evidence, owner_of
from lastgasp.diagnosis.rule import Rule, rule, verdict
from lastgasp.diagnosis.rules import binaries
from lastgasp.diagnosis.rules.concurrency import two_threads_in_one_library
from lastgasp.knowledge.frames import (
    CPYTHON,
    function_is,
    is_interpreter,
    is_runtime,
    is_waiting,
    library_is,
)
from lastgasp.knowledge.phrases import USER, count, size
from lastgasp.record.diagnosis import Cause, Confidence, Diagnosis
from lastgasp.record.memcheck import Block, Misuse, MisuseKind
from lastgasp.record.threads import Frame

_NEAR_THE_END = 64
"""Bytes. An access further out may be a wild pointer that has nothing to do with the block."""
_FOLLOWS_ANY_VIEW = "numpy"
"""It reads and writes wherever an array says, and `as_strided` or a buffer can say anywhere."""


@rule("use-after-free")
def view_of_unmapped_memory(evidence: Evidence) -> Diagnosis | None:
    """Under `--memcheck`, the crash touched a mapping that had been removed, such as a closed
    `mmap` or `SharedMemory`."""
    misuse = _misuse(evidence, "use-after-free")
    if not misuse or misuse.block.kind != "mapping":
        return None
    block = misuse.block
    closer = _owner(block.freed)
    by_python = closer in (None, CPYTHON)
    holder = _python_owner(block.freed) if by_python else closer
    finalizer = _finalizer(block.freed)
    return verdict(
        "use-after-free",
        _confidence(evidence, misuse, closer),
        [holder, *evidence.suspects[:1]] if by_python else _culprits(evidence, closer),
        f"{_subject(evidence)} {_verb(evidence)} {_what(block)} after it had been unmapped.",
        [
            "An array or view that is made from a mapping does not always keep the mapping open.",
            finalizer and f"Nothing referred to its owner any more, so {finalizer} closed it.",
        ],
        [
            "Keep the object that owns the memory alive and open for as long as any view of it "
            "is used, or copy the data out first."
        ],
    )


@rule("use-after-free")
def freed_callback(evidence: Evidence) -> Diagnosis | None:
    """Under `--memcheck`, native code called a ctypes or cffi callback that Python had freed."""
    misuse = _misuse(evidence, "use-after-free")
    if not misuse or misuse.block.kind != "python":
        return None
    inner = list(takewhile(_is_passive, evidence.native_top))
    called_back = len(inner) < len(evidence.native_top) and any(map(_is_binding, inner))
    if not called_back or not any(map(_is_binding, misuse.block.allocated or [])):
        return None
    return verdict(
        "use-after-free",
        "likely",
        [_python_owner(misuse.block.allocated) or evidence.python_caller],
        f"{_subject(evidence)} called a Python callback that had already been freed.",
        ["Native code keeps only a callback's address, which does not keep the callback alive."],
        ["Keep the callback in a variable or attribute for as long as the library may call it."],
    )


@rule("use-after-free", "refcount", "finalization-order", "data-race")
def freed_block_used(evidence: Evidence) -> Diagnosis | None:
    """Under `--memcheck`, a freed block was read, written or freed again. Confirmed if one
    package both freed and used it, in one thread, and was stopped in the act."""
    misuse = _misuse(evidence, "use-after-free", "double-free")
    if not misuse or _comes_from_binaries(evidence):
        return None
    block, late = misuse.block, misuse.seen == "afterwards"
    freer = _owner(block.freed)
    culprits = _by_history(block) if late else _culprits(evidence, freer)
    who = _subject(evidence)
    if late:
        summary = f"Something wrote to {_what(block)} after it had been freed."
    elif misuse.kind == "double-free":
        summary = f"{who} freed {_what(block)} that had already been freed."
    else:
        summary = f"{who} {_verb(evidence)} {_what(block)} after it had been freed."
    cause, reason, remedy = _deeper_cause(evidence, misuse)
    return verdict(
        cause,
        _confidence(evidence, misuse, freer) if cause == "use-after-free" else "likely",
        culprits,
        summary,
        [reason, _how_seen(misuse)],
        [remedy, upgrade_or_report(evidence, next(iter(culprits), None))],
    )


@rule("out-of-bounds")
def block_overrun(evidence: Evidence) -> Diagnosis | None:
    """Under `--memcheck`, an access went past the end of a block or before its start. Confirmed
    if it was stopped just past the end, in the package that asked for the block."""
    misuse = _misuse(evidence, "overflow", "underflow")
    if not misuse or _comes_from_binaries(evidence):
        return None
    if misuse.seen == "access" and two_threads_in_one_library.judge(evidence):
        return None
    block, late = misuse.block, misuse.seen == "afterwards"
    beyond = (misuse.offset or 0) - (block.size or 0)
    owners = {owner_of(frame) for frame in _own_frames(block.allocated)}
    asker = evidence.suspect if evidence.suspect in owners and beyond < _NEAR_THE_END else None
    culprits = _by_history(block) if late else _culprits(evidence, None)
    who = "Something wrote" if late else f"{_subject(evidence)} {_verb(evidence, 'went', 'wrote')}"
    side = "past the end" if misuse.kind == "overflow" else "before the start"
    distance = f"{count(beyond, 'byte')} after" if beyond else "right at"
    return verdict(
        "out-of-bounds",
        _confidence(evidence, misuse, asker),
        culprits,
        f"{who} {side} of {_what(block)}.",
        [
            _how_seen(misuse)
            if late
            else f"The access was stopped {distance} the block's end. Without a checker it "
            "would have reached other data, and the program could have failed later, anywhere."
        ],
        [
            "Check the sizes and lengths that the call is given."
            if USER in culprits[:1] or evidence.suspect == _FOLLOWS_ANY_VIEW
            else None,
            upgrade_or_report(evidence, next(iter(culprits), None)),
        ],
    )


def _misuse(evidence: Evidence, *kinds: MisuseKind) -> Misuse | None:
    misuse = evidence.crash.memcheck and evidence.crash.memcheck.misuse
    return misuse if misuse and misuse.kind in kinds else None


def _comes_from_binaries(evidence: Evidence) -> bool:
    """Binaries that disagree on a layout misread each other's blocks. That is the deeper cause."""
    rules = (one for one in vars(binaries).values() if isinstance(one, Rule))
    return any((found := one.judge(evidence)) and found.confidence != "possible" for one in rules)


def _confidence(evidence: Evidence, misuse: Misuse, partner: str | None) -> Confidence:
    """`partner` owns the other half of the error: the free, or the choice of the block's size."""
    actor = owner_of(evidence.acting_frame) if evidence.acting_frame else None
    pointer, block = evidence.fault.pointer, misuse.block
    strayed = (
        misuse.seen == "access"
        and evidence.is_memory_fault
        and pointer is not None
        and evidence.fault.index is not None
        and not -_NEAR_THE_END
        <= pointer - (block.address or 0)
        <= (block.size or 0) + _NEAR_THE_END
    )
    doubts = (
        misuse.seen not in ("access", "poison"),
        actor in (None, CPYTHON, _FOLLOWS_ANY_VIEW) or actor != partner,
        _is_misuse_of_binding(evidence),
        block.kind == "python",
        block.freed_by_crashed_thread is False,
        _has_rival_thread(evidence),
        evidence.crash.phase == "shutdown",
        (evidence.crash.process.threads_at_fork or 0) > 1,
        strayed,
    )
    return "likely" if any(doubts) else "confirmed"


def _deeper_cause(evidence: Evidence, misuse: Misuse) -> tuple[Cause, str | None, str | None]:
    """The cause, a sentence on why, and a next step."""
    block = misuse.block
    late = misuse.seen == "afterwards"
    if block.freed_by_crashed_thread is False and not late:
        reason = "Another thread freed the block."
        if _has_rival_thread(evidence):
            return "data-race", reason, "Give each thread its own object, or share it under a lock."
        return "use-after-free", reason, "Let this thread finish before the object is released."
    if evidence.crash.phase == "shutdown" and not late:
        reason = "At exit, objects are destroyed in an order that the program does not choose."
        return "finalization-order", reason, "Close or delete the object before the program ends."
    freer, user = _finalizer(block.freed), _finalizer(evidence.frames)
    frees_twice = misuse.kind == "double-free" and freer == user
    if evidence.crash.phase == "gc" and freer and user and not frees_twice:
        return (
            "use-after-free",
            "The block was freed, and then used, by finalizers (__del__) during garbage "
            "collection. Python runs the finalizers of a reference cycle in no safe order.",
            "Do not use other objects in __del__, or break the reference cycle that holds them.",
        )
    if block.kind == "python" and not evidence.is_foreign_call:
        reason = "Python frees an object when its reference count says that nothing uses it."
        return "refcount", reason + " Some native code did not count its reference.", None
    if misuse.kind == "double-free":
        return "use-after-free", None, "Close or free the object once only, and in one place."
    return "use-after-free", None, "Keep the object alive and open until its last use."


def _how_seen(misuse: Misuse) -> str | None:
    return {
        "poison": "The crash came from following a pointer that was read out of the freed block.",
        "register": "The thread held a value that was read out of the freed block.",
        "afterwards": "The damage was found afterwards, so the code that did it is not in view. "
        "Blame goes by who handled the block.",
    }.get(misuse.seen)


def _culprits(evidence: Evidence, freer: str | None) -> list[str]:
    first = evidence.python_caller if _is_misuse_of_binding(evidence) else None
    suspects = evidence.suspects[:2]
    if suspects[:1] == [CPYTHON] and freer:  # the interpreter only tripped over it
        suspects.insert(0, freer)
    return [name for name in (first, *suspects, freer) if name]


def _by_history(block: Block) -> list[str]:
    """A package that asks another for an array is likelier to overrun it than its maker is."""
    owners = [_python_owner(block.allocated), _owner(block.allocated), _owner(block.freed)]
    if owners[0] == USER and owners[1] not in (None, CPYTHON, _FOLLOWS_ANY_VIEW):
        owners.append(owners.pop(0))
    return [owner for owner in owners if owner and owner != CPYTHON]


def _is_misuse_of_binding(evidence: Evidence) -> bool:
    """Through ctypes or cffi, the caller answers for lifetimes and sizes."""
    actor = evidence.acting_frame
    return evidence.is_foreign_call and not (actor and owner_of(actor) == evidence.python_caller)


def _has_rival_thread(evidence: Evidence) -> bool:
    """Whether another thread is at work in the same package, or was called from it."""
    return any(
        owner_of(frame) == evidence.suspect
        for thread in evidence.crash.threads
        if not thread.crashed and (thread.known_to_python or not is_waiting(thread))
        for frame in takewhile(lambda frame: frame.kind == "native", thread.frames)
    )


def _is_binding(frame: Frame) -> bool:
    return library_is("bindings", frame)


def _is_passive(frame: Frame) -> bool:
    return is_runtime(frame) or is_interpreter(frame) or _is_binding(frame) or not frame.library


def _owner(frames: list[Frame] | None) -> str | None:
    """Of the innermost native frame that did something of its own."""
    native = (frame for frame in frames or [] if frame.kind == "native")
    return next((owner_of(frame) for frame in native if not _is_passive(frame)), None)


def _own_frames(frames: list[Frame] | None) -> list[Frame]:
    """Those inside the call that the user's innermost Python line made."""
    return list(takewhile(lambda f: not (f.kind == "python" and f.user_code), frames or []))


def _python_owner(frames: list[Frame] | None) -> str | None:
    owners = (owner_of(frame) for frame in frames or [] if frame.kind == "python")
    return next((owner for owner in owners if owner not in (None, CPYTHON)), None)


def _finalizer(frames: list[Frame] | None) -> str | None:
    for frame in frames or []:
        if frame.kind == "python" and frame.function == "__del__":
            return frame.qualified_name or frame.function
        if function_is("collecting", frame):
            return "the garbage collector"
    return None


def _subject(evidence: Evidence) -> str:
    """Names of packages and libraries keep their case at the start of a sentence."""
    return evidence.actor.capitalize() if evidence.actor == "native code" else evidence.actor


def _verb(evidence: Evidence, unknown: str = "used", write: str = "wrote to") -> str:
    misuse = _misuse(evidence, "use-after-free", "overflow")
    access = evidence.fault.access if misuse and misuse.seen == "access" else None
    return {"read": "read", "write": write}.get(access or "", unknown)


def _what(block: Block) -> str:
    amount = "" if block.size is None else f" of {size(block.size)}"
    if block.kind == "mapping":
        named = block.file and not block.file.startswith("/dev/zero")
        return f"a mapping{amount}" + (f" ({block.file})" if named else "")
    return f"a block{amount}" + (" from Python's allocator" if block.kind == "python" else "")
