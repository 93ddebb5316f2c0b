"""A crash's record, with the questions that many rules ask of it."""

from functools import cached_property
from itertools import chain, takewhile

from lastgasp.knowledge.frames import (
    CPYTHON,
    below_death,
    below_handler,
    function_is,
    is_binding,
    is_header_code,
    is_import_machinery,
    is_interpreter,
    is_plumbing,
    library_is,
)
from lastgasp.knowledge.names import bare_function, readable_function, short_library
from lastgasp.knowledge.paths import in_site_folder
from lastgasp.knowledge.phrases import USER, versioned
from lastgasp.record.crash import Crash
from lastgasp.record.process import Interpreter
from lastgasp.record.threads import Frame, Thread

_MAX_SUSPECTS = 3


class Evidence:
    def __init__(self, crash: Crash) -> None:
        self.crash = crash
        self.signal = crash.signal
        self.fault = crash.fault
        self.failure = crash.failure
        self.interpreter = crash.interpreter or Interpreter()
        self.thread = crash.crashed_thread or Thread()
        self.frames = below_handler(self.thread.frames)
        """The crashed thread's, innermost first, without any signal handler."""

    @cached_property
    def working_frames(self) -> list[Frame]:
        """The frames without the machinery that ended the process."""
        return below_death(self.frames)

    @cached_property
    def native_top(self) -> list[Frame]:
        """The native frames that the innermost Python frame called, or all if there is none."""
        return list(takewhile(lambda frame: frame.kind == "native", self.frames))

    @cached_property
    def python_frames(self) -> list[Frame]:
        return [f for f in self.frames if f.kind == "python" and not is_import_machinery(f)]

    @property
    def is_memory_fault(self) -> bool:
        """The processor refused an access; nobody sent the signal."""
        return self.signal in ("SIGSEGV", "SIGBUS") and self.fault.sender is None

    @cached_property
    def acting_frame(self) -> Frame | None:
        """The innermost native frame that did something of its own.

        The C library, CPython and bindings only do as their callers say.
        """
        working = takewhile(lambda frame: frame.kind == "native", self.working_frames)
        dying = self.frames[: len(self.frames) - len(self.working_frames)]
        for frame in chain(working, reversed(dying)):
            if not (is_plumbing(frame) or is_header_code(frame)) and (
                frame.library or frame.package
            ):
                return frame
        return None

    @cached_property
    def is_foreign_call(self) -> bool:
        """Python called the native code through ctypes or cffi, which check nothing."""
        return any(map(is_binding, self.native_top))

    @cached_property
    def python_caller(self) -> str | None:
        """The owner of the innermost Python frame outside the standard library."""
        owners = (owner_of(frame) for frame in self.python_frames)
        return next((owner for owner in owners if owner not in (None, CPYTHON)), None)

    @cached_property
    def called_package(self) -> str | None:
        """The package that the user's innermost line called."""
        inner = list(takewhile(lambda frame: not frame.user_code, self.working_frames))
        if len(inner) == len(self.working_frames):
            return None
        packages = (frame.package for frame in reversed(inner) if not is_plumbing(frame))
        return next((package for package in packages if package not in (None, CPYTHON)), None)

    @cached_property
    def suspects(self) -> list[str]:
        """Who is to blame, going by the stack alone; most likely first."""
        acting = owner_of(self.acting_frame) if self.acting_frame else None
        working = [frame for frame in self.working_frames if not is_plumbing(frame)]
        packages = [name for name in map(owner_of, working) if name not in (None, CPYTHON, USER)]
        if self.is_foreign_call:
            # ctypes checks nothing, so a user who calls a library through it answers for the call.
            names = [acting if acting != CPYTHON else None, self.python_caller]
            return _distinct(names[::-1] if self.python_caller == USER else names)
        if acting:
            return _distinct([acting, *packages])[:_MAX_SUSPECTS]
        unowned = not any(map(owner_of, takewhile(lambda frame: frame.kind == "native", working)))
        if self.crash.passage and not self._text_shows_interpreter_at_fault:
            thrower = self.failure.package if self.failure else None
            return _distinct([*packages, thrower])[:_MAX_SUSPECTS]
        if unowned and any(map(is_interpreter, self.native_top)):
            return _distinct([CPYTHON, *packages[:1]])
        runtimes = [frame.package for frame in self.native_top]
        return _distinct([*packages] or runtimes)[:_MAX_SUSPECTS]

    @cached_property
    def extension_packages(self) -> list[str]:
        """Packages with native code in the process, for when the guilty one has left the stack.

        Linux places each library below the last, so the ones that the program asked for come
        before those that they depend on.
        """
        libraries = sorted(self.crash.libraries, key=lambda library: library.start or 0)
        names = [one.package for one in libraries if in_site_folder(one.path) is not None]
        return _distinct(names)[:_MAX_SUSPECTS]

    @property
    def _text_shows_interpreter_at_fault(self) -> bool:
        """Many frames of a text have no known owner, and CPython is below all of them."""
        first = next((f for f in self.working_frames if not library_is("c-libraries", f)), None)
        return first is not None and first.package == CPYTHON

    @property
    def suspect(self) -> str | None:
        return next(iter(self.suspects), None)

    @cached_property
    def actor(self) -> str:
        """The code that crashed, as the subject of a sentence."""
        frame = self.acting_frame
        if frame is None:
            return self.name(self.suspect) if self.suspect not in (None, USER) else "native code"
        if frame.package:
            return self.name(frame.package)
        return short_library(frame.library or "")

    @property
    def subject(self) -> str:
        """The same at the start of a sentence. A package's name keeps its case."""
        return "Native code" if self.actor == "native code" else self.actor

    @cached_property
    def location(self) -> str:
        """` in FUNCTION`, if the function that acted has a name."""
        frame = self.acting_frame or next((f for f in self.native_top if not f.inlined), None)
        named = frame and frame.function and not function_is("dying", frame)
        named = named and frame and bare_function(frame.function or "") != "operator()"
        return f" in {readable_function(frame.function or '')}" if frame and named else ""

    def name(self, culprit: str | None) -> str:
        return versioned(self.crash, culprit) if culprit else "native code"

    def has_function(self, *names: str) -> bool:
        """Whether one of these native functions is on the crashed thread's stack."""
        return not self._functions.isdisjoint(names)

    @cached_property
    def _functions(self) -> set[str]:
        return {bare_function(f.function) for f in self.frames if f.kind == "native" and f.function}


def owner_of(frame: Frame) -> str | None:
    return frame.package or (USER if frame.user_code else None)


def _distinct(names: list[str | None]) -> list[str]:
    return list(dict.fromkeys(name for name in names if name))
