"""What only a text can say."""

from lastgasp.diagnosis.evidence import Evidence
from lastgasp.diagnosis.rule import rule, verdict
from lastgasp.record.diagnosis import Diagnosis

_NOT_AFTER_FORK = ("dispatch", "objc_initializeAfterFork", "CoreFoundation", "libsystem_trace")


@rule("fork-unsafety")
def forked_on_macos(evidence: Evidence) -> Diagnosis | None:
    """A macOS report says that the process was forked, and it crashed in a system library that
    cannot be used after that."""
    crash = evidence.crash
    names = " ".join(f"{frame.library} {frame.function}" for frame in evidence.frames[:8])
    if not (crash.passage and crash.process.forked and any(n in names for n in _NOT_AFTER_FORK)):
        return None
    return verdict(
        "fork-unsafety",
        "likely",
        evidence.suspects,
        "A forked process used a part of macOS that works only in its parent.",
        remedies=['Start workers with multiprocessing.get_context("spawn").'],
    )


@rule("unknown")
def only_the_ending(evidence: Evidence) -> Diagnosis | None:
    """A text says how the process ended, and has no stack or message of the crash itself."""
    if not evidence.crash.passage or evidence.frames or evidence.failure:
        return None
    meaning = {
        "SIGSEGV": "native code used memory that it may not use. Python cannot catch that",
        "SIGABRT": "native code found something wrong and ended the process. Its reason is "
        "usually printed just before",
        "SIGBUS": "a mapped file or shared memory (/dev/shm) was cut short or full",
    }.get(evidence.signal or "")
    return verdict(
        "unknown",
        "possible",
        [],
        f"{evidence.signal} means that {meaning}."
        if meaning
        else "The process ended abruptly, with no Python exception.",
        ["The text does not show where the process was when it died."],
    )
