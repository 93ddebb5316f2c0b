"""Next steps that several rules give."""

from lastgasp.diagnosis.evidence import Evidence
from lastgasp.knowledge.frames import CPYTHON
from lastgasp.knowledge.phrases import USER

CAPTURE = "Capture it in full with: lastgasp run -- YOUR COMMAND"


def upgrade_or_report(evidence: Evidence, culprit: str | None) -> str | None:
    if culprit in (None, USER):
        return None
    if any(experiment.package == culprit for experiment in evidence.crash.experiments):
        return f"Report it to the maintainers of {culprit}: lastgasp report {evidence.crash.id}"
    if culprit == CPYTHON:
        return "Try the newest release of Python. If it still crashes, report it to CPython."
    return (
        f"Try the newest release of {culprit}. If it still crashes, report it to its maintainers."
    )


def memcheck(evidence: Evidence, purpose: str) -> str | None:
    """Suggest `--memcheck`, unless this run had it."""
    crash = evidence.crash
    if crash.memcheck or any(experiment.name == "memcheck" for experiment in crash.experiments):
        return None
    return f"Run it again with `lastgasp run --memcheck` to see {purpose}."


def check_arguments(evidence: Evidence) -> str | None:
    """An unusual input is the commonest way to reach a bug in a well-used package."""
    if not any(frame.user_code for frame in evidence.python_frames):
        return None
    return "Look for something unusual in what your line passes: empty, zero, None or very large."
