"""Which binaries the crashed stack involves. Gathering and judging must agree on this."""

from itertools import takewhile

from lastgasp.knowledge.frames import (
    below_death,
    below_handler,
    function_is,
    is_interpreter,
    is_runtime,
    library_is,
)
from lastgasp.knowledge.names import bare_function
from lastgasp.record.crash import Crash
from lastgasp.record.threads import Frame

_MAX_FRAMES = 64
_STANDARD = ("std::", "__gnu_cxx::")


def native_calls(crash: Crash) -> list[Frame]:
    """The native frames above the innermost Python frame, without any signal handler."""
    frames = below_handler(crash.crashed_thread.frames) if crash.crashed_thread else []
    return list(takewhile(lambda frame: frame.kind == "native", frames[:_MAX_FRAMES]))


def own_frames(crash: Crash) -> list[Frame]:
    """Of those, the ones in libraries that act on their own account."""
    return [
        frame
        for frame in below_death(native_calls(crash))
        if frame.library
        and not (is_runtime(frame) or is_interpreter(frame) or library_is("bindings", frame))
    ]


def is_standard(function: str | None) -> bool:
    """Whether a function is part of the C++ library, even if compiled into another."""
    return bare_function(function or "").startswith(_STANDARD)


def pybind11_frame(crash: Crash) -> Frame | None:
    """The frame that was using pybind11's shared table, if that is where the crash came.

    A stripped module has no names to tell by, but fills the table as it is imported.
    """
    frames = [frame for frame in own_frames(crash) if not is_standard(frame.function)]
    for frame in frames:
        if function_is("pybind11-table", frame):
            return frame
        if frame.function is None:
            names = (one.function or "" for one in frames if one.library == frame.library)
            return frame if any(name.startswith("PyInit_") for name in names) else None
        if not (frame.inlined and bare_function(frame.function).startswith("pybind11::")):
            break
    return None


def class_of(function: str) -> str | None:
    """The class or namespace that a C++ function is in, unless that is all of `std`."""
    scope = bare_function(function).rpartition("::")[0]
    return scope if scope not in ("", "std") else None
