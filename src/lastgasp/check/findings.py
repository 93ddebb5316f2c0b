"""The rules' conflicts, as `check` reports them."""

from lastgasp.check.gather import Facts
from lastgasp.diagnosis.conflicts import find_conflicts
from lastgasp.record.findings import Finding


def find(facts: Facts) -> list[Finding]:
    return [
        Finding(**{name: item for name, item in conflict._asdict().items() if name != "subject"})
        for conflict in find_conflicts(facts.binaries, facts.installation)
    ]
