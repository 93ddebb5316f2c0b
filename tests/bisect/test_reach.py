import pytest

from lastgasp.bisect.reach import got_past, stopped_later
from lastgasp.record.crash import Crash
from lastgasp.record.threads import Frame, Thread
from lastgasp.record.trials import Outcome, TrialResult

MAIN, STEP = ("app.py", "<module>", 20), ("app.py", "step", 8)
LIBRARY = [("lib.py", name, 1) for name in ("fit", "loop", "kernel")]


def crash_at(*calls, phase="run"):
    frames = [
        Frame(kind="python", file=f"/a/{file}", function=name, line=line, user_code=file == MAIN[0])
        for file, name, line in reversed(calls)
    ]
    return Crash(phase=phase, threads=[Thread(crashed=True, frames=frames)])


def raised(problem, *calls, outcome=Outcome.UNTESTABLE, before="", crashes=()):
    lines = [f'  File "/b/{file}", line {line}, in {name}\n' for file, name, line in calls]
    output = f"{before}Traceback (most recent call last):\n{''.join(lines)}{problem}\n"
    return TrialResult(outcome=outcome, problem=problem, output=output, crashes=list(crashes))


CRASH = crash_at(MAIN, STEP, *LIBRARY)


@pytest.mark.parametrize(
    "result",
    [
        TrialResult(outcome=Outcome.CLEAN),
        raised("ValueError: empty", MAIN, STEP, *LIBRARY),
        raised("ValueError: empty", MAIN, STEP, *LIBRARY[:2]),
        raised("KeyError: 1", MAIN, ("app.py", "step", 9)),
        raised("KeyError: 1", ("app.py", "<module>", 21)),
        TrialResult(outcome=Outcome.OTHER, crashes=[crash_at(phase="shutdown")]),
        TrialResult(outcome=Outcome.OTHER, crashes=[crash_at(("app.py", "<module>", 25))]),
    ],
)
def test_the_end_or_an_exception_at_the_place_or_later_is_past_the_crash(result):
    assert got_past(CRASH, result)


@pytest.mark.parametrize(
    "result",
    [
        TrialResult(outcome=Outcome.TIMEOUT),
        TrialResult(outcome=Outcome.UNTESTABLE, returncode=3),
        raised("ValueError: empty", MAIN, ("app.py", "step", 7)),
        raised("ValueError: in the arguments", MAIN),
        raised("ValueError: at the door", MAIN, STEP, LIBRARY[0]),
        raised("AttributeError: no fit", MAIN, STEP, *LIBRARY),
        raised("TypeError: got an unexpected keyword argument 'x'", MAIN, STEP, *LIBRARY),
        raised("OSError: no", STEP, outcome=Outcome.CLEAN, before="Exception in thread T:\n"),
        raised("ImportError: no", MAIN, outcome=Outcome.OTHER, crashes=[Crash(phase="shutdown")]),
        TrialResult(outcome=Outcome.OTHER, crashes=[crash_at(MAIN, STEP)]),
    ],
)
def test_failing_earlier_is_no_cure(result):
    assert not got_past(CRASH, result)


def test_only_a_whole_run_gets_past_a_crash_at_exit():
    crash = crash_at(STEP, phase="shutdown")
    assert not got_past(crash, raised("KeyError: 1", ("app.py", "step", 30)))
    assert got_past(crash, TrialResult(outcome=Outcome.CLEAN))


@pytest.mark.parametrize(("line", "later"), [(19, False), (20, False), (21, True)])
def test_a_run_that_times_out_is_placed_by_its_stack(line, later):
    stopped = TrialResult(outcome=Outcome.TIMEOUT, crashes=[crash_at(("app.py", "<module>", line))])
    assert stopped_later(CRASH, stopped) == later


WORKER = [("process.py", "_bootstrap", 1), STEP]


def test_a_worker_is_judged_by_its_own_lines_and_not_by_its_parents():
    crash, later = crash_at(MAIN, *WORKER), ("app.py", "<module>", 21)

    def passed_on(line):
        inner = raised("KeyError: 1", ("app.py", "step", line)).output
        cause = "The above exception was the direct cause of the following exception:"
        before = f'pool.RemoteTraceback: \n"""\n{inner}"""\n\n{cause}\n\n'
        return raised("KeyError: 1", later, before=before)

    assert got_past(crash, passed_on(9)) and not got_past(crash, passed_on(7))
    assert not got_past(crash, raised("PicklingError: work", later))
    early = [WORKER[0], ("app.py", "step", 7)]
    failed = raised("KeyError: 1", *early, outcome=Outcome.CLEAN, before="Process Process-1:\n")
    assert not got_past(crash, failed)
