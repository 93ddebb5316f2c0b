"""Looks into what `run --memcheck` found."""


def misuse(outcome):
    found = outcome.crash["memcheck"]["misuse"]
    assert found, outcome.stderr
    return found


def functions(stack, kind="native"):
    return [frame["function"] for frame in stack if frame["kind"] == kind]


def line(stack):
    """The text of the program's innermost line."""
    return next(f["source"] for f in stack if f["kind"] == "python" and f["user_code"])


def verdict(outcome):
    diagnosis = outcome.diagnosis
    return diagnosis["cause"], diagnosis["culprits"][0], diagnosis["confidence"]
