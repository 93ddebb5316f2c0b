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
    some,
)
from lastgasp.knowledge.involvement import is_standard
from lastgasp.knowledge.names import bare_function, short_library
from lastgasp.knowledge.phrases import listed
from lastgasp.record.binaries import Binaries, Binding
from lastgasp.record.installation import Installation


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


def redefined_classes(binaries: Binaries, installation: Installation) -> Iterator[Conflict]:
    """Many healthy wheels export such a class. Harm takes one that intercepts the C++ library's
    own call, and another package that depends on that call. It also takes an unlucky order of
    imports, so this is never an error."""
    requires = {package.name: package.requires for package in installation.packages}
    for files in by_package(file for file in binaries.files if file.std_exports):
        first = min(files, key=lambda file: not file.std_intercepts)
        tested_with = {first.package, *requires.get(first.package or "", [])}
        victims = [
            group[0]
            for group in by_package(
                file
                for file in binaries.files
                if set(file.std_relies) & set(first.std_intercepts)
                and file.package not in tested_with
            )
        ]
        classes = listed(first.std_exports)
        harmed = some([owner(victim) for victim in victims])
        yield Conflict(
            "warning" if victims else "note",
            packages_of([*files, *victims]),
            paths_of([*files, *victims]),
            f"{owner(first)} brings its own {classes}, which is part of the C++ library"
            + (f", and can crash {harmed}." if victims else "."),
            [
                f"If {short_library(first.path)} is the first to load the C++ library, that "
                "library calls its version in place of its own.",
                f"{some([label(victim) for victim in victims])} would then run a mix of the two.",
            ]
            if victims
            else ["No other package here was seen to use it in the way that leads to a crash."],
            _remedy(short_owner(first)),
            classes,
        )


def _remedy(intruder: str) -> str:
    return (
        f"Import {intruder} after the other packages, or try another release of it. Its "
        "maintainers can fix this by hiding the symbols of the code that they bundle."
    )
