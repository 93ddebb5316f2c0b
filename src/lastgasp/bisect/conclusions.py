"""Says in a sentence what the matrix shows, and keeps it with the crash."""

from collections.abc import Sequence

from lastgasp.bisect.arms import Arm
from lastgasp.bisect.bisector import Bisector
from lastgasp.bisect.remedies import install_command
from lastgasp.record.bisection import Bisection
from lastgasp.record.crash import Crash
from lastgasp.record.followup import Boundary


def summarise(bisector: Bisector, result: Bisection) -> None:
    """Fill in what is known, also of a search that did not finish."""
    result.matrix, result.environments = bisector.matrix, bisector.environments
    result.boundaries, result.remedies = bisector.boundaries, bisector.remedies
    result.notes += dict.fromkeys(bisector.notes)
    result.installed = {arm.name: arm.start for arm in bisector.arms}
    for arm in bisector.arms:
        if arm.untried:
            known = result.inferred.get(arm.name, [])
            result.inferred[arm.name] = (
                known + arm.untried if arm.newer else arm.untried[::-1] + known
            )
    if result.remedies and result.remedies[0].pins:
        result.install_command = install_command(bisector.origin, result.remedies[0].pins)
    if result.boundaries and result.matrix:
        result.condition = _condition(bisector.arms, result)


def _condition(arms: Sequence[Arm], result: Bisection) -> str:
    deciding = [b for b in result.boundaries if b.last_good or b.first_fixed]
    others = [b for b in result.boundaries if b not in deciding]
    if result.changes and not deciding:
        return f"The crash came with the change to {' and '.join(result.changes)}."
    if not deciding:
        tried = " and ".join(_range(boundary, arms) for boundary in others)
        return f"It crashes with every release that could be tested: {tried}."
    ranges = [_range(boundary, arms) for boundary in deciding]
    sentence = f"It crashes with {' together with '.join(ranges)}."
    if len(deciding) > 1 and not _corners_hold(result):
        sentence = f"From your versions, it crashes with {', and with '.join(ranges)}, but not "
        sentence += "with every combination of those."
    if others := [b for b in others if b.first_bad != b.last_bad]:
        sentence += f" No release of {' or '.join(b.package for b in others)} made a difference."
    return sentence


def _corners_hold(result: Bisection) -> bool:
    oldest = {(b.package, b.first_bad) for b in result.boundaries}
    newest = {(b.package, b.last_bad) for b in result.boundaries}
    passed = (set(cell.asked.items()) for cell in result.matrix if cell.passed)
    return not any(asked <= oldest or asked <= newest for asked in passed)


def _range(boundary: Boundary, arms: Sequence[Arm]) -> str:
    first, last = boundary.first_bad, boundary.last_bad
    text = f"{boundary.package} {first}" + (f" to {last}" if first != last else "")
    newer = next((arm for arm in arms if arm.name == boundary.package and arm.newer), None)
    if newer and newer.versions and not boundary.first_fixed and last == newer.versions[-1]:
        text += " (the latest)"
    return text


def record_on(crash: Crash, result: Bisection) -> None:
    """So that `show` and `report` have the boundaries, with the verified remedies first."""
    crash.boundaries = result.boundaries
    crash.diagnosis.remedies[:0] = result.remedies
    if result.condition:
        crash.diagnosis.evidence.append(result.condition)
