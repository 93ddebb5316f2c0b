"""How little of the script does the crash need? This comes last, with the time that is left."""

from collections.abc import Iterator

from lastgasp.investigate.case import Case, Proposal
from lastgasp.knowledge.phrases import count
from lastgasp.record.experiments import Experiment
from lastgasp.reduce.script import Program, reduce_script


def propose(case: Case) -> Proposal | None:
    if (program := case.program) is None:
        return None
    return Proposal("Shrinking the script", 0, 0, lambda: _run(case, program))


def _run(case: Case, program: Program) -> Iterator[Experiment]:
    before = case.runner.count
    reduction = reduce_script(case.runner, case.baseline, program=program)
    case.crash.reproducer = reduction.reproducer(case.crash)
    case.stopped = reduction.stopped or case.stopped
    if reduction.text is not None:
        lines = sum(bool(line.strip()) for line in reduction.text.splitlines())
        yield Experiment(
            name="reduction",
            hypothesis="A few lines of the script are enough for the crash.",
            effect="found",
            result=f"A script of {count(lines, 'line')} has the same crash.",
            runs=case.runner.count - before + reduction.forked_runs,
        )
