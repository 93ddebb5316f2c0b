"""Does the crash need the garbage collector?"""

from lastgasp.diagnosis.revision import SYMPTOMS
from lastgasp.investigate.case import Case, Proposal
from lastgasp.investigate.switch import Switch

_SWITCH = Switch(
    name="collector-off",
    hypothesis="The garbage collector frees or visits something that native code still uses.",
    condition="With the garbage collector off",
    agent="collector_off",
    remedy="Call gc.disable() at the start, and never gc.collect().",
    hides=True,
)


def propose(case: Case) -> Proposal | None:
    if case.crash.phase == "gc":
        return _SWITCH.propose(case, 0.5)
    unexplained = case.cause_is(*SYMPTOMS) and not case.confirmed
    return _SWITCH.propose(case, 0.1) if unexplained and case.crash.phase == "run" else None
