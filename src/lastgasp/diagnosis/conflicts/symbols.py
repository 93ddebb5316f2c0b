"""Libraries whose functions stand in for those of another."""

from collections.abc import Iterator

from lastgasp.diagnosis.conflicts.conflict import (
    Conflict,
    by_package,
    label,
    owner,
    packages_of,
    paths_of,
    short_owner,
)
from lastgasp.knowledge.involvement import is_standard
from lastgasp.knowledge.names import bare_function, short_library
from lastgasp.knowledge.phrases import listed
from lastgasp.record.binaries import Binaries, Binding


def misbound_symbols(binaries: Binaries) -> Iterator[Conflict]:
    for binding in binaries.bindings:
        if conflict := misbound(binaries, binding):
            yield conflict


def misbound(binaries: Binaries, binding: Binding) -> Conflict | None:
    """None for the C++ library's templates, which nearly all libraries share without harm."""
    if binding.weak and is_standard(binding.symbol):
        return None
    files = [binaries.file(path) for path in (binding.bound_to, binding.caller, binding.expected)]
    intruder, caller, expected = files
    function = bare_function(binding.symbol)
    meant = "its own" if expected.path == caller.path else f"the one in {label(expected)}"
    return Conflict(
        "note" if binding.weak else "warning",
        packages_of(files),
        paths_of(files),
        f"{owner(intruder)} brings its own {function}, which took the place of the one that "
        f"{owner(caller)} needs.",
        [
            f"When {label(caller)} calls {function}, it gets the version in {label(intruder)} "
            f"instead of {meant}.",
            "Where two libraries have a function of the same name, the one loaded first can win.",
        ],
        _remedy(short_owner(intruder)),
        binding.symbol,
    )


def redefined_classes(binaries: Binaries) -> Iterator[Conflict]:
    """Whether harm follows depends on the order of imports, so this is never an error."""
    for files in by_package(file for file in binaries.files if file.std_exports):
        first = files[0]
        classes = listed(first.std_exports)
        yield Conflict(
            "warning",
            packages_of(files),
            paths_of(files),
            f"{owner(first)} brings its own {classes}, which is part of the C++ library.",
            [
                f"If {short_library(first.path)} is the first to load the C++ library, packages "
                "imported later run a mix of the two versions."
            ],
            _remedy(short_owner(first)),
            classes,
        )


def _remedy(intruder: str) -> str:
    return (
        f"Import {intruder} after the other packages, or try another release of it. Its "
        "maintainers can fix this by hiding the symbols of the code that they bundle."
    )
