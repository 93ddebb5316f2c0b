"""Puts what a change did to the crash into an experiment's record."""

from lastgasp.bisect.reach import got_past
from lastgasp.investigate.case import Case
from lastgasp.knowledge.phrases import count
from lastgasp.record.experiments import Effect, Experiment
from lastgasp.trials import Outcome, Verdict

ERROR = 0.01
"""The accepted chance of calling a crash gone when it only stayed away."""


def effect_of(
    case: Case, name: str, hypothesis: str, condition: str, verdict: Verdict
) -> Experiment:
    runs = len(verdict.results)
    usual = [run.problem for run in case.baseline.results]
    effect: Effect
    if verdict.outcome is Outcome.SAME:
        effect, result = "same", "it still crashes"
    elif verdict.outcome is Outcome.OTHER:
        effect, result = "other", "it crashes in another way"
    elif verdict.outcome is Outcome.TIMEOUT:
        effect, result = "timeout", "it does not finish in time"
    elif not all(got_past(case.crash, run, usual) for run in verdict.results):
        effect, result = "earlier", f"it fails before it gets there ({verdict.result.problem})"
    elif verdict.outcome is Outcome.CLEAN:
        effect, result = "gone", f"it runs to the end ({count(runs, 'run')})"
    else:
        effect, result = "exception", f"the crash becomes an exception: {verdict.result.problem}"
    return Experiment(
        name=name,
        hypothesis=hypothesis,
        effect=effect,
        result=f"{condition} {result}.",
        runs=runs,
        crashes=verdict.rate.count,
    )
