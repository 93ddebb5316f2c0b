"""Judges evidence. Rules are pure functions of plain data, so a saved crash can be judged again."""

from lastgasp.diagnosis.evidence import Evidence
from lastgasp.diagnosis.observations import observations
from lastgasp.diagnosis.rules import RULES
from lastgasp.record.crash import Crash
from lastgasp.record.diagnosis import Diagnosis
from lastgasp.signature import signature_of


def conclude(crash: Crash) -> None:
    """Fill in the crash's signature and diagnosis."""
    crash.signature = signature_of(crash)
    crash.diagnosis = diagnose(crash)


def diagnose(crash: Crash) -> Diagnosis:
    """The conclusion of the first rule that applies. One that fails leaves a note on the crash."""
    evidence = Evidence(crash)
    for rule in RULES:
        try:
            diagnosis = rule.judge(evidence)
        except Exception as error:
            crash.notes.append(f"The rule {rule.name} failed ({type(error).__name__}: {error}).")
            continue
        if diagnosis:
            diagnosis.rule = rule.name
            diagnosis.culprits = list(dict.fromkeys(diagnosis.culprits))
            diagnosis.evidence += observations(evidence, diagnosis)
            return diagnosis
    return Diagnosis()
