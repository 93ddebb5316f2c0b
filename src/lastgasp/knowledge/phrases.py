"""Small pieces of English, for rules and reports."""

from collections.abc import Sequence

from lastgasp.knowledge.frames import CPYTHON
from lastgasp.record.crash import Crash

USER = "user"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size(number: int) -> str:
    for unit, shift in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if number >= 4 << shift or (number >= 1 << shift and number % (1 << shift) == 0):
            return f"{number / (1 << shift):,.1f}".removesuffix(".0") + f" {unit}"
    return count(number, "byte")


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def versioned(crash: Crash | None, culprit: str) -> str:
    """A culprit as a sentence names it."""
    if culprit == USER:
        return "your code"
    if culprit == CPYTHON:
        version = crash.interpreter.version if crash and crash.interpreter else None
        return f"CPython {version}" if version else "CPython"
    packages = crash.packages if crash else []
    version = next((package.version for package in packages if package.name == culprit), None)
    return f"{culprit} {version}" if version else culprit
