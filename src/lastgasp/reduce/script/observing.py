"""Runs an instrumented script, and brings back its trace."""

import ast
import json
from collections.abc import Callable
from importlib.resources import files

from lastgasp.reduce.script import syntax
from lastgasp.reduce.script.instrument import Instrumenter
from lastgasp.reduce.script.trace import Trace
from lastgasp.reduce.script.values import Censor
from lastgasp.trials import Trial, TrialResult

_PLAN, _COUNTS, _EVENTS = (f".lastgasp-observe.{part}" for part in ("json", "counts", "log"))


def observe(
    tree: ast.Module,
    trial_of: Callable[[str], Trial],
    run: Callable[[Trial], TrialResult | None],
    censor: Censor,
) -> Trace | None:
    """Long loops take a second run, which knows from the first where their last rounds begin."""
    instrumenter = Instrumenter()
    trial = trial_of(instrumenter.instrument(tree, [_start_agent()]))

    def trace(starts: dict[int, int]) -> Trace | None:
        plan = {"sites": len(instrumenter.sites), "starts": starts, "counts": _COUNTS}
        plan |= {"events": _EVENTS, "own_modules": ["__main__", "__mp_main__"]}
        result = run(
            trial.but(files={_PLAN: json.dumps(plan).encode()}, collect=[_COUNTS, _EVENTS])
        )
        if result is None or not result.files.keys() >= {_COUNTS, _EVENTS}:
            return None
        return Trace(tree, instrumenter.sites, result.files[_COUNTS], result.files[_EVENTS], censor)

    first = trace({})
    if first and (starts := first.late_starts()):
        return trace(starts) or first
    return first


def _start_agent() -> ast.stmt:
    """It runs as no module, so the program's imports and its path stay as they are."""
    agent, start = str(files("lastgasp.agent") / "observe.py"), f"\nstart({_PLAN!r})"
    code = f"compile(open({agent!r}).read() + {start!r}, {agent!r}, 'exec')"
    return syntax.statement(f"eval({code}, {{'__name__': 'lastgasp_observe'}})")
