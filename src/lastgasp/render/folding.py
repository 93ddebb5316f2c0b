"""Chooses the frames that are worth a line."""

from collections.abc import Hashable
from typing import NamedTuple

from lastgasp.knowledge.frames import (
    below_death,
    below_handler,
    function_is,
    is_import_machinery,
    is_interpreter,
    is_runtime,
    library_is,
)
from lastgasp.knowledge.phrases import count
from lastgasp.knowledge.recursion import cycles, identity
from lastgasp.record.threads import Frame, Thread


class Fold(NamedTuple):
    """A line that stands for frames that are not shown."""

    text: str
    frames: int = 0


Row = Frame | Fold


def fold(frames: list[Frame]) -> list[Row]:
    """Outermost first, as in a traceback, without glue, and with each recursion shown once."""
    frames = below_handler(frames)
    core = below_death(frames)
    if len(core) < len(frames):
        # Of the machinery that ends a process, keep the call that set it off.
        named = (frame for frame in frames[len(frames) - len(core) - 1 :: -1] if frame.function)
        frames = [next(named, frames[0]), *core]
    rows: list[Row] = []
    outside = next((i for i, frame in enumerate(frames) if not _is_plumbing(frame)), len(frames))
    for index, frame in enumerate(frames):
        calls_runtime = index == outside - 1 and frame.function and not function_is("glue", frame)
        if index == 0 or calls_runtime or not _is_noise(frame):
            rows.append(frame)
        elif (landmark := _landmark(frame)) and landmark not in rows[-1:]:
            rows.append(landmark)
        if frame.omitted != 0:
            number = "an unknown number of frames" if frame.omitted is None else None
            rows.append(Fold(f"{number or count(frame.omitted or 0, 'frame')} not recorded"))
    return _fold_recursion(rows[::-1])


def essentials(rows: list[Row], limit: int) -> list[Row]:
    """The user's line, the call into the package, the step into native code, and the end."""
    if len(rows) <= limit:
        return rows
    frames = [(index, row) for index, row in enumerate(rows) if isinstance(row, Frame)]
    python = [index for index, frame in frames if frame.kind == "python"]
    native = [index for index, frame in frames if frame.kind == "native"]
    own = [index for index, frame in frames if frame.kind == "python" and frame.user_code]
    named = [index for index, frame in frames if frame.kind == "native" and frame.function]
    last_own, last_python = max(own, default=-1), max(python, default=-1)
    landmarks = [i for i, row in enumerate(rows) if isinstance(row, Fold) and not row.frames]
    repeats = [i for i, row in enumerate(rows) if isinstance(row, Fold) and row.frames]
    entry = [index for index in named if index > last_python]
    wanted = [
        *own[-1:],
        *native[-1:],
        *[index for index in python if index > last_own][:1],
        *python[-1:],
        *entry[:1],
        *named[:-3:-1],
        *[index - back for index in repeats[-1:] for back in (0, 1)],
        *landmarks[:-3:-1],
        *own[-2:-1],
        *named[-3:-5:-1],
        *own[:1],
    ]
    return _with_gaps(rows, set(list(dict.fromkeys(wanted))[: limit - 2]))


def group_alike(threads: list[Thread]) -> list[list[Thread]]:
    """Threads that stand at the same place, such as the idle workers of a pool."""
    groups: dict[Hashable, list[Thread]] = {}
    for thread in threads:
        places = tuple((identity(frame), frame.line) for frame in thread.frames)
        groups.setdefault((places, thread.crashed, thread.holds_gil), []).append(thread)
    return list(groups.values())


def _is_plumbing(frame: Frame) -> bool:
    return is_interpreter(frame) or is_runtime(frame)


def _is_noise(frame: Frame) -> bool:
    if frame.kind == "python":
        return is_import_machinery(frame)
    if frame.inlined and not frame.user_code:
        return True
    binding = library_is("bindings", frame) or function_is("glue", frame)
    return _is_plumbing(frame) or binding or function_is("thread-start", frame)


def _landmark(frame: Frame) -> Fold | None:
    """A hidden frame that says why the rest is running."""
    if is_interpreter(frame) and function_is("collecting", frame):
        return Fold("garbage collection")
    if function_is("exiting", frame):
        return Fold("interpreter shutdown" if is_interpreter(frame) else "process exit")
    return None


def _fold_recursion(rows: list[Row]) -> list[Row]:
    keys = [identity(row) if isinstance(row, Frame) else row for row in rows]
    for cycle in reversed(cycles(keys)):
        what = "frame repeats" if cycle.length == 1 else f"{cycle.length} frames repeat"
        text = f"the {what} {count(cycle.times - 1, 'more time')}"
        hidden = cycle.length * (cycle.times - 1)
        innermost = rows[cycle.end - cycle.length : cycle.end]
        rows[cycle.start : cycle.end] = [*innermost, Fold(text, hidden)]
    return rows


def _with_gaps(rows: list[Row], keep: set[int]) -> list[Row]:
    shown: list[Row] = []
    skipped: list[Row] = []
    for index, row in enumerate([*rows, Fold("")]):
        if index not in keep and index < len(rows):
            skipped.append(row)
            continue
        hidden = sum(one.frames if isinstance(one, Fold) else 1 for one in skipped)
        shown += skipped if len(skipped) < 2 else [Fold(count(hidden, "more frame"), hidden)]
        shown += [row] if index < len(rows) else []
        skipped = []
    return shown
