"""Extensions that were built for another Python, numpy or release of a package."""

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
from lastgasp.knowledge import is_listed
from lastgasp.knowledge.names import short_library
from lastgasp.record.binaries import Binaries, Binary, ResizedType


def other_python(binaries: Binaries) -> Iterator[Conflict]:
    """Some packages ship one build for each Python, of which only the right one is loaded."""
    python = binaries.python
    for files in by_package(file for file in binaries.files if python and file.python):
        wrong = [file for file in files if file.python != python]
        if not wrong:
            continue
        first = wrong[0]
        yield Conflict(
            "error" if len(wrong) == len(files) else "note",
            packages_of(wrong),
            paths_of(wrong),
            f"{owner(first)} was built for Python {first.python}, but this is Python {python}.",
            [
                f"{first.path} is compiled for Python {first.python}.",
                "Each Python lays out its objects differently, so compiled code fits only one.",
            ],
            f"Reinstall or rebuild {short_owner(first)} with Python {python}, and check that "
            "PYTHONPATH names no folder of another Python.",
        )


def other_numpy(binaries: Binaries) -> Iterator[Conflict]:
    """What is built for numpy 2 also runs on numpy 1, so only one direction matters."""
    major = (binaries.numpy or "").partition(".")[0]
    if not major.isdecimal() or major in ("0", "1"):
        return
    for files in by_package(f for f in binaries.files if f.numpy1 and f.package != "numpy"):
        first = min(files, key=lambda file: file.numpy1 != "checked")
        checked = first.numpy1 == "checked"
        effect = (
            "numpy refuses to hand its functions to such a module."
            if checked
            else "Such a module misreads arrays, whose description numpy 2 rearranged."
        )
        yield Conflict(
            "error" if checked else "warning",
            packages_of(files, "numpy"),
            paths_of(files),
            f"{owner(first)} was built for numpy 1, but numpy {binaries.numpy} is installed.",
            [f"{short_library(first.path)} knows only numpy 1's interface. {effect}"],
            f"Upgrade {short_owner(first)} to a release built for numpy 2, or install `numpy<2`.",
        )


def resized_types(binaries: Binaries) -> Iterator[Conflict]:
    for resized in binaries.resized:
        for files in by_package(map(binaries.file, resized.users)):
            if files[0].package is None or files[0].package != resized.package:
                yield _resized(resized, files)


def _resized(resized: ResizedType, files: list[Binary]) -> Conflict:
    module = resized.name.partition(".")[0]
    provider = resized.package or module
    installed = f"the installed {resized.version or 'one'}"
    sizes = (
        f"takes {resized.size} bytes, but {label(files[0])} expects {resized.compiled_size}"
        if resized.size
        else f"is not the size that {label(files[0])} expects"
    )
    return Conflict(
        "note" if is_listed("growing-types", resized.name) else "warning",
        packages_of(files, resized.package),
        paths_of(files),
        f"{owner(files[0])} was built for another version of {provider} than {installed}.",
        [
            f'Python warned on import that "{resized.name} size changed": the object {sizes}.',
            "Code built for the other layout looks for the object's fields in the wrong places.",
        ],
        f"Upgrade {short_owner(files[0])} and {provider} together, or go back to the {provider} "
        f"that was current when {owner(files[0])} was released.",
        resized.name,
    )
