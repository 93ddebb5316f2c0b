"""Libraries that keep state for the whole process, so that a second copy can do harm."""

import os
from typing import NamedTuple

PYTHON = "Python"


class Runtime(NamedTuple):
    name: str
    core: tuple[str, ...]
    """How the name of the file that holds the state begins."""
    parts: tuple[str, ...] = ()
    """The same for its other files."""
    aborts: bool = False
    """It ends the process on meeting another copy."""

    def includes(self, path: str) -> bool:
        return os.path.basename(path).startswith(self.core + self.parts)


RUNTIMES = {
    runtime.name: runtime
    for runtime in (
        Runtime("Intel or LLVM OpenMP", ("libiomp5", "libomp.", "libomp-"), aborts=True),
        Runtime("GNU OpenMP", ("libgomp.", "libgomp-")),
        Runtime("Qt 5", ("libQt5Core.", "libQt5Core-"), ("libQt5",), aborts=True),
        Runtime("Qt 6", ("libQt6Core.", "libQt6Core-"), ("libQt6",), aborts=True),
        Runtime("the C++ library", ("libstdc++",)),
        Runtime("MPI", ("libmpi.", "libmpi-")),
        Runtime("HDF5", ("libhdf5.", "libhdf5-", "libhdf5_serial.")),
        Runtime(PYTHON, ("libpython", "python")),
    )
}


def runtime_named(path: str) -> Runtime | None:
    name = os.path.basename(path)
    return next((one for one in RUNTIMES.values() if name.startswith(one.core)), None)
