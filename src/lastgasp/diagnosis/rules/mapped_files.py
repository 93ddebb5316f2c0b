"""A file that the process had mapped into memory could not supply a page."""

import os

from lastgasp.diagnosis.evidence import Evidence
from lastgasp.diagnosis.rule import rule, verdict
from lastgasp.knowledge.frames import CPYTHON
from lastgasp.knowledge.phrases import USER, count
from lastgasp.record.diagnosis import Diagnosis


@rule("mapped-file")
def file_cut_short(evidence: Evidence) -> Diagnosis | None:
    """SIGBUS in a mapped file: it is shorter than the mapping, or its file system is full."""
    fault, region = evidence.fault, evidence.fault.region
    if fault.kind not in ("past-file-end", "unbacked") or region is None:
        return None
    path = region.path or "a file"
    is_library = any(library.path == path for library in evidence.crash.libraries)
    short = fault.kind == "past-file-end"
    if not short and path.startswith(("/dev/shm/", "/memfd:", "/SYSV", "/dev/zero")):
        return verdict(
            "mapped-file",
            "likely",
            [],
            "A page of shared memory could not be supplied, probably because it is full.",
            [f"The fault is in {path}, which lives in memory."],
            ["Give /dev/shm more room (in Docker: --shm-size=8g), or use fewer workers."],
        )
    # CPython maps a file only when told to, so the Python code that uses the mapping answers.
    readers = [name for name in evidence.suspects if name != CPYTHON]
    return verdict(
        "mapped-file",
        "likely" if short else "possible",
        [USER] if is_library else [*readers, None if readers else evidence.python_caller, USER],
        f"{os.path.basename(path)} became shorter while the program had it mapped into memory."
        if short
        else f"A part of {os.path.basename(path)}, which is mapped into memory, could not be had.",
        [
            f"{evidence.subject} used byte {region.file_offset or 0:,} of {path}, which now has "
            f"{count(region.file_size or 0, 'byte')}."
            if short
            else f"{path} was cut short or rewritten, or its disk is full or out of reach.",
            f"The array `{fault.array}` is a view of that file." if fault.array else None,
        ],
        [
            "Do not install or copy over a library while a program is using it."
            if is_library
            else "Do not overwrite a file that is still open: load or copy its data first, or "
            "write to another name and rename that."
        ],
    )


@rule("mapped-file")
def bus_error(evidence: Evidence) -> Diagnosis | None:
    """SIGBUS with nothing known of the address. On Linux that is mostly a mapped file."""
    libraries = (frame.library or "" for frame in evidence.frames)
    on_linux = not any(name.endswith(".dylib") or "-darwin" in name for name in libraries)
    fault = evidence.fault
    if evidence.signal != "SIGBUS" or fault.kind or fault.code == "SI_KERNEL" or not on_linux:
        return None
    return verdict(
        "mapped-file",
        "possible",
        evidence.suspects,
        "A bus error on Linux mostly means that a mapped file was cut short, or /dev/shm is full.",
        remedies=["Check `df /dev/shm`, and look for a file that is rewritten while it is open."],
    )
