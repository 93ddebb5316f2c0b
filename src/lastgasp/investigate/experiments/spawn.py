"""Does the crash need a forked process?"""

from lastgasp.investigate.case import Case, Proposal
from lastgasp.investigate.switch import Switch

_SWITCH = Switch(
    name="spawn",
    hypothesis="The worker inherits state through fork that is only valid in its parent.",
    condition="With workers started by spawn",
    agent="spawn",
    remedy='Start workers with multiprocessing.get_context("spawn").',
)


def propose(case: Case) -> Proposal | None:
    process = case.crash.process
    if not (process.forked and process.worker):
        return None
    return _SWITCH.propose(case, 0.9 if case.cause_is("fork-unsafety") else 0.4)
