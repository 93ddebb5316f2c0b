"""Reads the dumps of Python's faulthandler."""

import re

from lastgasp.record.crash import Crash, Phase
from lastgasp.record.threads import Frame, Thread

SIGNALS = {
    "Segmentation fault": "SIGSEGV",
    "Bus error": "SIGBUS",
    "Aborted": "SIGABRT",
    "Illegal instruction": "SIGILL",
    "Floating point exception": "SIGFPE",
    "Floating-point exception": "SIGFPE",
}
_FATAL = re.compile(r"Fatal Python error: (.*)")
_THREAD = re.compile(
    r"(?:(?P<current>Current thread|Stack)|Thread)(?: 0x[0-9a-f]+)?(?: \[(?P<name>.*)\])?"
    r" \(most recent call first\):"
)
_FRAME = re.compile(r'  File "(?P<file>.*)", line (?P<line>\d{1,9}|\?\?\?) in (?P<function>.*)')
_ESCAPE = re.compile(r"\\(x[89a-f][0-9a-f]|u[0-9a-f]{4}|U000[0-9a-f]{5})")


def parse(text: str) -> Crash:
    """The signal and the Python stacks. Lines that are no part of a dump are skipped."""
    crash = Crash(source="faulthandler")
    for line in text.splitlines():
        if fatal := _FATAL.fullmatch(line):
            crash.signal = crash.signal or SIGNALS.get(fatal[1])
        elif header := _THREAD.fullmatch(line):
            crashed = bool(header["current"]) and crash.crashed_thread is None
            crash.threads.append(Thread(crashed=crashed, name=header["name"], known_to_python=True))
        elif crash.threads and _extend(crash.threads[-1], line) and crash.threads[-1].crashed:
            crash.phase = "gc"
    crash.threads.sort(key=lambda thread: not thread.crashed)
    crash.phase = crash.phase or _phase(crash.crashed_thread)
    return crash


def _extend(thread: Thread, line: str) -> bool:
    """Add one line to a stack. Returns whether it says that the thread is collecting garbage."""
    if frame := _FRAME.fullmatch(line):
        number = int(frame["line"]) if frame["line"].isdigit() else None
        file, function = _unescape(frame["file"]), _unescape(frame["function"])
        thread.frames.append(Frame(kind="python", file=file, line=number, function=function))
    elif line == "  ..." and thread.frames:
        thread.frames[-1].omitted = None
    return line == "  Garbage-collecting"


def _unescape(text: str) -> str:
    if re.match(r"[A-Za-z]:\\", text):  # a Windows path is full of backslashes
        return text
    return _ESCAPE.sub(lambda escape: chr(int(escape[1][1:], 16)), text)


def _phase(thread: Thread | None) -> Phase | None:
    """A dump does not show atexit handlers or teardown, so it cannot tell `run` from `shutdown`."""
    files = [frame.file or "" for frame in thread.frames] if thread else []
    return "import" if any("importlib._bootstrap" in file for file in files) else None
