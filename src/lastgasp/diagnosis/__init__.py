"""Judges evidence. Rules are pure functions of plain data, so a saved crash can be judged again."""

from lastgasp.record.crash import Crash
from lastgasp.signature import signature_of


def conclude(crash: Crash) -> None:
    """Fill in the crash's signature and diagnosis."""
    crash.signature = signature_of(crash)
