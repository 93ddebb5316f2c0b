"""The process did not fault: something else ended it."""

from lastgasp.diagnosis.evidence import Evidence, owner_of
from lastgasp.diagnosis.rule import rule, verdict
from lastgasp.knowledge.frames import is_waiting
from lastgasp.knowledge.phrases import USER, count, size
from lastgasp.record.diagnosis import Diagnosis


@rule("hang")
def time_limit(evidence: Evidence) -> Diagnosis | None:
    """The program was still running at `--timeout`. Every thread waiting makes a hang likely; a
    thread at work may only be slow."""
    crash = evidence.crash
    if crash.timeout is None:
        return None
    known = [thread for thread in crash.threads if any(f.kind == "native" for f in thread.frames)]
    busy = [thread for thread in known if not is_waiting(thread)]
    holder = next((t for t in known if t.holds_gil and is_waiting(t)), None)
    stuck = bool(known) and not busy
    state = (
        f"{count(len(busy), 'thread')} of {len(known)} still at work: it may be slow, not stuck."
    )
    return verdict(
        "hang",
        "likely" if stuck else "possible",
        [owner_of(evidence.acting_frame) if evidence.acting_frame else evidence.python_caller],
        f"The program had not finished after {crash.timeout:g} s, so lastgasp ended it.",
        [
            "Every thread was waiting; none was doing any work." if stuck else None,
            f"There {'was' if len(busy) == 1 else 'were'} {state}" if busy else None,
            "A thread waits in native code while it holds the GIL, so no Python code can run."
            if holder
            else None,
        ],
        [
            "See what each thread waits for, and who should have provided it."
            if stuck
            else "If it is only slow, raise --timeout."
        ],
    )


@rule("out-of-memory")
def oom_kill(evidence: Evidence) -> Diagnosis | None:
    """SIGKILL, and the control group's count of out-of-memory kills rose."""
    pressure = evidence.crash.memory_pressure
    if not (pressure and pressure.oom_killed):
        return None
    return verdict(
        "out-of-memory",
        "likely",
        [],
        "Linux killed the process because memory ran out.",
        [
            "The log reports an out-of-memory kill."
            if evidence.crash.passage
            else "The control group counted an out-of-memory kill when the process died.",
            f"The group's limit is {size(pressure.limit_bytes)}." if pressure.limit_bytes else None,
            f"The process held {size(pressure.resident_bytes)}."
            if pressure.resident_bytes
            else None,
            "The stack shows where it was then, which need not be what used the memory."
            if evidence.frames
            else None,
        ],
        ["Use smaller batches or fewer workers, or give the job more memory."],
    )


@rule("unknown")
def killed(evidence: Evidence) -> Diagnosis | None:
    """SIGKILL with no sign of who sent it."""
    if evidence.signal != "SIGKILL":
        return None
    sending = evidence.has_function("kill", "__kill", "__GI_kill", "__GI___kill", "killpg")
    pressure = evidence.crash.memory_pressure
    not_memory = pressure is not None and pressure.oom_killed is False
    return verdict(
        "unknown",
        "possible",
        [],
        "The process was killed with SIGKILL. Linux does not say who sent it.",
        [
            "It was sending a signal at the line shown, so it probably killed itself."
            if sending
            else None,
            "The control group counted no out-of-memory kill." if not_memory else None,
        ],
        [
            "Look for a scheduler's time or memory limit, a watchdog, or `kill -9`."
            if not_memory
            else "The usual sender is the out-of-memory killer: look in `dmesg` or the job's log."
        ],
    )


@rule("unknown")
def sent_from_outside(evidence: Evidence) -> Diagnosis | None:
    """Another process sent the signal, so the stack shows only where this one happened to be."""
    sender, pid = evidence.fault.sender, evidence.crash.process.pid
    if evidence.fault.code != "SI_USER" or sender is None or pid is None or sender == pid:
        return None
    return verdict(
        "unknown",
        "likely",
        [],
        f"Process {sender} sent {evidence.signal}. Nothing went wrong at the place shown.",
        remedies=["Look for a watchdog, a launcher or a test runner that ends stuck processes."],
    )


@rule("unknown", "assertion")
def asked_for(evidence: Evidence) -> Diagnosis | None:
    """Python code called `os.abort`, `os.kill` or `signal.raise_signal`."""
    frames = evidence.python_frames
    if evidence.failure or evidence.acting_frame or evidence.fault.sender is None or not frames:
        return None
    calls = ("os_abort", "os_abort_impl", "posix_abort", "os_kill", "os_kill_impl", "posix_kill")
    on_line = any(call in (frames[0].source or "") for call in ("abort(", "kill(", "raise_signal("))
    if not (on_line or evidence.has_function(*calls)):
        return None
    culprit = owner_of(frames[0])
    return verdict(
        "assertion" if evidence.signal == "SIGABRT" else "unknown",
        "likely",
        [culprit],
        f"Python code raised {evidence.signal} on purpose, at the line shown.",
        remedies=["See what leads to that line." if culprit == USER else None],
    )


@rule("unknown")
def forbidden_system_call(evidence: Evidence) -> Diagnosis | None:
    """SIGSYS: a sandbox's seccomp filter refused a system call."""
    if evidence.signal != "SIGSYS":
        return None
    number = evidence.fault.system_call
    call = "a system call" if number is None else f"system call {number}"
    return verdict(
        "unknown",
        "likely",
        evidence.suspects,
        f"A sandbox (seccomp) ended the process because {evidence.actor} made {call}.",
        remedies=["Allow that call in the container's or the service's seccomp profile."],
    )
