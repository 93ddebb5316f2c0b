"""Finds binaries that do not fit together, from facts alone: no crash or process is needed."""

from lastgasp.diagnosis.conflicts.conflict import Conflict, Severity
from lastgasp.diagnosis.conflicts.pybind11 import shared_pybind11_tables
from lastgasp.diagnosis.conflicts.runtimes import runtime_copies
from lastgasp.diagnosis.conflicts.symbols import misbound_symbols, redefined_classes
from lastgasp.diagnosis.conflicts.versions import other_numpy, other_python, resized_types
from lastgasp.record.binaries import Binaries

__all__ = ["Conflict", "Severity", "find_conflicts"]

_FINDERS = (
    *(other_python, other_numpy, resized_types, shared_pybind11_tables),
    *(misbound_symbols, redefined_classes, runtime_copies),
)
_ORDER = ("error", "warning", "note")


def find_conflicts(binaries: Binaries) -> list[Conflict]:
    """All of them, the most serious first."""
    found = [conflict for finder in _FINDERS for conflict in finder(binaries)]
    return sorted(found, key=lambda conflict: _ORDER.index(conflict.severity))
