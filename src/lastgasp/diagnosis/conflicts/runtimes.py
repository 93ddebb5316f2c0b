"""Two copies of a library that expects to be the only one."""

from collections.abc import Iterator

from lastgasp.diagnosis.conflicts.conflict import Conflict, by_package, owner, packages_of, paths_of
from lastgasp.knowledge.frames import CPYTHON
from lastgasp.knowledge.phrases import listed
from lastgasp.knowledge.runtimes import PYTHON, RUNTIMES
from lastgasp.record.binaries import Binaries, Binary


def runtime_copies(binaries: Binaries) -> Iterator[Conflict]:
    """Wheels bundle what they need, so copies are common, and most never meet."""
    for name, runtime in RUNTIMES.items():
        copies = [file for file in binaries.files if file.runtime == name]
        if len(copies) < 2:
            continue
        packages = [package for package in packages_of(copies) if package != CPYTHON]
        yield Conflict(
            "warning" if runtime.aborts and len(by_package(copies)) > 1 else "note",
            packages,
            paths_of(copies),
            f"There are {len(copies)} copies of {name}, and each expects to be the only one.",
            [f"The copies are {listed([_place(copy) for copy in copies])}."],
            _remedy(name, packages),
            name,
        )


def _place(copy: Binary) -> str:
    return copy.path + (f" ({owner(copy)})" if copy.package else "")


def _remedy(runtime: str, packages: list[str]) -> str:
    if runtime == PYTHON:
        return "Rebuild the extension that loads the second Python without linking it to libpython."
    return (
        f"Install {listed(packages) or 'the packages'} from one source, such as all from conda, so "
        f"that they share one copy of {runtime}; or use them in separate processes."
    )
