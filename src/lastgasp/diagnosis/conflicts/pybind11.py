"""Modules that share pybind11's table of classes, but disagree on its layout."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

from lastgasp.diagnosis.conflicts.conflict import (
    Conflict,
    by_package,
    label,
    owner,
    packages_of,
    paths_of,
    short_owner,
)
from lastgasp.record.binaries import Binaries, Binary
from lastgasp.record.findings import Severity

_BARE_KEY = r"__pybind11_internals_v\d+(?:_debug)?__"
"""Later releases put the toolchain into the key, which keeps different ones apart."""


def shared_pybind11_tables(binaries: Binaries) -> Iterator[Conflict]:
    """One package's modules are built and tested together, so only packages are compared."""
    sharers = defaultdict(list)
    for file in binaries.files:
        for key in file.pybind11_keys:
            sharers[key].append(file)
    for key, files in sharers.items():
        for ours, theirs in combinations(by_package(files), 2):
            if severity := _severity(key, ours[0], theirs[0]):
                yield _conflict(severity, key, ours, theirs)


def _severity(key: str, one: Binary, other: Binary) -> Severity | None:
    libraries = {one.cxx_library, other.cxx_library} - {None}
    compilers = {file.toolchain.partition(".")[0] for file in (one, other) if file.toolchain}
    if not re.fullmatch(_BARE_KEY, key):
        return "note" if len(libraries) > 1 else None
    if len(libraries) > 1 and "libc++" in libraries:
        return "error"
    return "warning" if len(libraries) > 1 or len(compilers) > 1 else None


def _conflict(severity: Severity, key: str, ours: list[Binary], theirs: list[Binary]) -> Conflict:
    one, other = ours[0], theirs[0]
    libraries = one.cxx_library != other.cxx_library
    return Conflict(
        severity,
        packages_of([one, other]),
        paths_of([*ours, *theirs]),
        f"{owner(one)} and {owner(other)} were built with different toolchains, yet share one "
        "pybind11 table.",
        [
            f"{label(one)} and {label(other)} both keep their classes in the table named {key}.",
            f"The first was built with {_tools(one, libraries)} and the second with "
            f"{_tools(other, libraries)}, so each can misread what the other wrote there.",
        ],
        f"Upgrade {short_owner(one)} or {short_owner(other)}: a release with a newer pybind11 "
        "keeps a table of its own. Until then, use them in separate processes.",
        key,
    )


def _tools(file: Binary, with_library: bool) -> str:
    library = f" for {file.cxx_library}" if with_library and file.cxx_library else ""
    return (file.toolchain or "an unknown compiler") + library
