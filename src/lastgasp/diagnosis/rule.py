"""What a rule is."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from lastgasp.diagnosis.evidence import Evidence
from lastgasp.record.diagnosis import Cause, Confidence, Diagnosis, Remedy

Judge = Callable[[Evidence], Diagnosis | None]


class Rule(NamedTuple):
    name: str
    causes: tuple[Cause, ...]
    """Those that it can name."""
    description: str
    judge: Judge


def rule(*causes: Cause) -> Callable[[Judge], Rule]:
    """Make a rule of a function. Its docstring goes into the manual's page of causes."""

    def declare(judge: Judge) -> Rule:
        description = " ".join((judge.__doc__ or "").split())
        return Rule(judge.__name__.replace("_", "-"), causes, description, judge)

    return declare


def verdict(
    cause: Cause,
    confidence: Confidence,
    culprits: Iterable[str | None],
    summary: str,
    evidence: Iterable[str | None] = (),
    remedies: Iterable[str | None] = (),
) -> Diagnosis:
    """A diagnosis. Entries that are None are left out, so that a rule can list them freely."""
    return Diagnosis(
        cause=cause,
        confidence=confidence,
        culprits=[culprit for culprit in culprits if culprit],
        summary=summary,
        evidence=[sentence for sentence in evidence if sentence],
        remedies=[Remedy(summary=sentence) for sentence in remedies if sentence],
    )
