"""Finds binaries that do not fit together, from facts alone: no crash or process is needed."""

from lastgasp.diagnosis.conflicts.conflict import Conflict
from lastgasp.diagnosis.conflicts.pybind11 import shared_pybind11_tables
from lastgasp.diagnosis.conflicts.runtimes import runtime_copies
from lastgasp.diagnosis.conflicts.symbols import misbound_symbols, redefined_classes
from lastgasp.diagnosis.conflicts.versions import other_numpy, other_python, resized_types
from lastgasp.record.binaries import Binaries
from lastgasp.record.findings import SEVERITIES
from lastgasp.record.installation import Installation

__all__ = ["Conflict", "find_conflicts"]

_OF_BINARIES = (
    *(other_python, other_numpy, resized_types, shared_pybind11_tables),
    *(misbound_symbols, runtime_copies),
)


def find_conflicts(binaries: Binaries, installation: Installation | None = None) -> list[Conflict]:
    """All of them, the most serious first."""
    from lastgasp.diagnosis.conflicts import cuda, files, loading  # a crash's report needs none

    installation = installation or Installation()
    of_installation = (
        *(loading.missing_libraries, loading.missing_versions),
        *(loading.displaced_libraries, loading.lost_preloads),
        *(cuda.absent_cuda_libraries, cuda.old_driver),
        *(files.cut_binaries, files.overwritten_files, files.changed_files),
        files.unmet_requirements,
    )
    results = [
        *((finder.__name__, finder(binaries)) for finder in _OF_BINARIES),
        (redefined_classes.__name__, redefined_classes(binaries, installation)),
        *((finder.__name__, finder(installation)) for finder in of_installation),
    ]
    found = [one._replace(rule=name) for name, conflicts in results for one in conflicts]
    return sorted(found, key=lambda conflict: SEVERITIES.index(conflict.severity))
