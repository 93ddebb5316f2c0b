"""Answers the search's questions with trials."""

import ast
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from lastgasp.reduce.script import forking, observing
from lastgasp.reduce.script.place import Places
from lastgasp.reduce.script.program import Program
from lastgasp.reduce.script.trace import Trace
from lastgasp.reduce.script.values import Censor
from lastgasp.trials import (
    Baseline,
    Outcome,
    OutOfTime,
    Rate,
    Runner,
    Trial,
    TrialResult,
    statistics,
)

_AT_ONCE = 3
"""More candidates in parallel would mostly be thrown away, since each success voids the rest."""
_IN_ONE_FORK_SERVER = 8
_HEAVY_IMPORT_SECONDS = 0.7
_OBSERVED_SLOWER = 3


class TrialOracle:
    """Its short cuts are forking after the imports, and memcheck for a flaky crash."""

    def __init__(
        self, runner: Runner, baseline: Baseline, program: Program, deadline: float
    ) -> None:
        self.arguments = list(program.arguments)
        """What a text is run with. Empty once the text holds them."""
        self.censor = Censor()
        self.forked_runs = 0
        """The runs that the runner has not counted."""
        self.plain = baseline.without_memcheck or baseline
        """What the result is held to."""
        self.usual_rate = self.plain.rate
        self._runner, self._program, self._deadline = runner, program, deadline
        self._checked = baseline if baseline.without_memcheck else None
        self._places = Places(self.plain.crashes)
        self._forks: bool | None = None

    @property
    def width(self) -> int:
        return _IN_ONE_FORK_SERVER if self._forks else min(self._runner.jobs, _AT_ONCE)

    def trial(self, text: str, baseline: Baseline | None = None) -> Trial:
        if time.monotonic() > self._deadline:
            raise OutOfTime
        command = [*self._program.interpreter, self._program.path, *self.arguments]
        files = {self._program.path: text.encode()}
        return (baseline or self.plain).trial.but(command=command, files=files)

    def first_crashing(self, texts: Sequence[str]) -> int | None:
        judge = self._first_forked if self._forks else self._first_fresh
        done = 0
        while done < len(texts):
            passed, found = judge(texts[done:])
            done += passed
            if found:
                return done - 1
        return None

    def _first_fresh(self, texts: Sequence[str]) -> tuple[int, bool]:
        """How many texts were judged, and whether the last of them has the crash."""
        baseline = self._runner.established = self._checked or self.plain
        trials = (self.trial(text, baseline) for text in texts)
        if (found := self._runner.first_crashing(trials, as_often=True)) is None:
            return len(texts), False
        return found[0] + 1, bool(self._checked) or any(map(self._is_it, found[1].results))

    def _first_forked(self, texts: Sequence[str]) -> tuple[int, bool]:
        result = self._run_forked(texts)
        started = forking.read_report(result)[1]
        return max(started, 1), bool(started) and self._is_it(result)

    def _run_forked(self, texts: Sequence[str]) -> TrialResult:
        seconds = self._runner.options.timeout or self.plain.time_limit
        result = self._runner.run(
            forking.forked_trial(self.trial(texts[0]), self._program, texts, seconds)
        )
        self.forked_runs += max(forking.read_report(result)[1] - 1, 0)
        return result

    def consider_forking(self, text: str) -> None:
        """Fork from now on if this text spends long on imports, and crashes in a fork too."""
        usable = self.plain.reliable and not (self._checked or self.plain.trial.memcheck)
        if self._forks is None and usable and self.plain.seconds > _HEAVY_IMPORT_SECONDS:
            result = self._run_forked([text])
            heavy = forking.read_report(result)[0] > _HEAVY_IMPORT_SECONDS
            self._forks = heavy and self._is_it(result)

    def confirm(self, text: str) -> bool:
        if not (self._forks or self._checked) or self.crashes_alone(text):
            self._raise_bar(text)
            return True
        self._forks, self._checked = False, None
        return False

    def crashes_alone(self, text: str) -> bool:
        self._runner.established = self.plain
        verdict = self._runner.crashes(self.trial(text), as_often=True)
        return bool(verdict) and any(map(self._is_it, verdict.results))

    def _raise_bar(self, text: str) -> None:
        """Once a flaky crash has become reliable it must stay so, and one run decides."""
        if not self.plain.reliable:
            with closing(
                self._runner.repeat(self.trial(text), 2 * statistics.RELIABLE_RUNS)
            ) as runs:
                always = all(map(self._is_it, runs))
            if always:
                rate = statistics.rate(*[2 * statistics.RELIABLE_RUNS] * 2)
                self.plain, self._checked = replace(self.plain, rate=rate), None

    def measure(self, text: str, runs: int) -> Rate:
        """From new runs, each in a fresh process."""
        results = self._runner.repeat(self.trial(text).but(tag="final"), runs)
        return statistics.rate(sum(map(self._is_it, results)), runs)

    def observe(self, tree: ast.Module) -> Trace | None:
        return observing.observe(tree, self.trial, self._run_observed, self.censor)

    def _run_observed(self, trial: Trial) -> TrialResult | None:
        """A run that crashed, if one can be had. One that got to its end still shows the code."""
        limit = _OBSERVED_SLOWER * (self._runner.options.timeout or self.plain.time_limit)
        self._runner.established = self.plain
        verdict = self._runner.crashes(trial.but(timeout=limit))
        return None if verdict.outcome in (Outcome.TIMEOUT, Outcome.UNTESTABLE) else verdict.result

    def _is_it(self, result: TrialResult) -> bool:
        return result.outcome is Outcome.SAME and result.crash in self._places
