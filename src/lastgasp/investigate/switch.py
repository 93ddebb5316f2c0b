"""An experiment that changes one thing about the run, and asks whether the crash is gone."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from importlib.resources import files

from lastgasp.investigate.case import Case, Proposal
from lastgasp.investigate.effects import ERROR, effect_of
from lastgasp.record.experiments import Experiment
from lastgasp.trials import Outcome, Trial

_FOLDER = "/tmp/lastgasp-switch"
_PROOF = ".lastgasp-switched"


@dataclass(frozen=True)
class Switch:
    name: str
    hypothesis: str
    condition: str
    """The change, as the start of a sentence: `With one thread`."""
    agent: str
    """The function of `agent/switches.py` that makes it, and its arguments."""
    remedy: str | None = None
    hides: bool = False
    env: Mapping[str, str] = field(default_factory=dict)
    stack_bytes: int | None = None
    cores: int | None = None

    def propose(self, case: Case, worth: float) -> Proposal:
        cost = case.seconds_for(case.baseline.runs_needed(ERROR) + 1)
        return Proposal(f"Trying it {self.condition.lower()}", worth, cost, lambda: self._run(case))

    def trial(self, case: Case) -> Trial:
        trial = _with_agent(case, self.agent)
        return trial.but(env=self.env, stack_bytes=self.stack_bytes, cores=self.cores)

    def _run(self, case: Case) -> Iterator[Experiment]:
        trial = self.trial(case)
        verdict = case.runner.crashes(trial, error=ERROR)
        if verdict.outcome is Outcome.CLEAN and len(verdict.results) == 1:
            again = case.runner.crashes(trial.but(tag="again"), error=ERROR)
            verdict = replace(again, results=[*again.results, *verdict.results])
        experiment = effect_of(case, self.name, self.hypothesis, self.condition, verdict)
        if not any(_PROOF in result.files for result in verdict.results):
            experiment.effect = "unknown"
            experiment.result = f"{self.condition}: not tried, as the change could not be made."
        elif experiment.cured and not case.runner.crashes(
            _with_agent(case, "nothing"), error=ERROR
        ):
            experiment.effect = "unknown"
            experiment.result = (
                f"{self.condition} the crash is gone, but any small change does that."
            )
        if experiment.cured:
            experiment.remedy, experiment.hides = self.remedy, self.hides
        if experiment.effect == "exception" and self.remedy:
            experiment.remedy = f"{self.remedy} The program then raises {verdict.result.problem}."
            experiment.hides = True
        yield experiment


def _with_agent(case: Case, switch: str) -> Trial:
    options, trial = case.runner.options, case.strictest.trial
    proof = f"{options.folder}/{_PROOF}"
    path = ":".join(filter(None, [_FOLDER, options.environment.get("PYTHONPATH")]))
    agent = files("lastgasp.agent").joinpath("switches.py").read_bytes()
    return trial.but(
        files={f"{_FOLDER}/sitecustomize.py": agent},
        env={"PYTHONPATH": path, "LASTGASP_SWITCH": switch, "LASTGASP_SWITCHED": proof},
        collect=[_PROOF],
    )
