"""Stacks as lines of text."""

import re
from collections.abc import Iterator

from lastgasp.knowledge.frames import is_waiting
from lastgasp.knowledge.phrases import count
from lastgasp.record.threads import Frame, Thread, Variable
from lastgasp.render.folding import Fold, Row, essentials, fold, group_alike
from lastgasp.render.text import Screen, clip, clip_start, inert
from lastgasp.render.words import place, remark, thread_title, value

_SHOWN_VALUES = 4
_NARROW = 64


def format_rows(rows: list[Row], screen: Screen, width: int) -> Iterator[str]:
    """Two columns: what is running, and its source line or library."""
    places = [len(inert(place(row))) for row in rows if isinstance(row, Frame)]
    left = width if width < _NARROW else min(max(places, default=0), width * 11 // 20)
    for row in rows:
        if isinstance(row, Fold):
            yield screen.paint(clip(f"[{row.text}]", width), "dim")
            continue
        own = row.user_code
        name, beside = inert(place(row)), inert(remark(row))
        if width >= _NARROW:
            room = max(left, min(len(name), width - 2 - min(len(beside), 24)))
            name = clip_start(name, room).ljust(left)
            beside = clip(beside, width - len(name) - 2)
            style = None if row.kind == "python" else "dim"
            yield f"{screen.paint(name, 'bold' if own else None)}  {screen.paint(beside, style)}"
        else:
            yield screen.paint(clip_start(name, width), "bold" if own else None)
            if beside and (own or row is rows[-1]):
                yield "  " + clip(beside, width - 2)


def format_values(frames: list[Frame], width: int) -> Iterator[str]:
    """The variables that the user's own line mentions, and the arguments of the last call."""
    python = [frame for frame in frames if frame.variables]
    own = next((frame for frame in python if frame.user_code), None)
    if own:
        for text in _mentioned(own)[:_SHOWN_VALUES]:
            yield clip(inert(text), width)
    if python and python[0] is not own and (inner := _mentioned(python[0])):
        yield clip(inert(f"in {python[0].function}: {', '.join(inner)}"), width)


def format_threads(threads: list[Thread], screen: Screen, limit: int) -> Iterator[str]:
    """Each distinct stack once, the busy ones first."""
    groups = sorted(group_alike(threads), key=lambda g: (not g[0].crashed, is_waiting(g[0])))
    for thread, *alike in groups:
        title = thread_title(thread) + (f" and {len(alike)} more at the same place" * bool(alike))
        state = ", waiting" * (is_waiting(thread) and not thread.crashed)
        yield ""
        yield screen.paint(inert(title[0].upper() + title[1:] + state), "bold")
        rows = essentials(fold(thread.frames), limit)
        yield from ("  " + line for line in format_rows(rows, screen, screen.width - 2))
        yield from _format_notes(thread, screen)


def format_whole_thread(thread: Thread, screen: Screen) -> Iterator[str]:
    """Every frame, innermost first, with nothing shortened."""
    title = thread_title(thread) + ", crashed" * thread.crashed
    yield screen.paint(inert(title[0].upper() + title[1:]), "bold")
    for number, frame in enumerate(thread.frames):
        yield f"  #{number:<3} {inert(_whole_frame(frame))}"
        if frame.source:
            yield " " * 9 + screen.paint(inert(frame.source), "cyan")
        for variable in frame.variables:
            yield from _format_variable(variable, " " * 9)
        if frame.omitted != 0:
            number_missing = (
                "some frames" if frame.omitted is None else count(frame.omitted, "frame")
            )
            yield f"       [{number_missing} not recorded]"
    yield from _format_notes(thread, screen)


def _format_notes(thread: Thread, screen: Screen) -> Iterator[str]:
    raised = [f"Python exception in flight: {thread.exception}"] if thread.exception else []
    for note in [*raised, *thread.notes]:
        yield from ("  " + line for line in screen.wrap(note, 2))


def _whole_frame(frame: Frame) -> str:
    source = f"{frame.file}:{frame.line or '?'}" if frame.file else None
    library = frame.library
    if library and frame.offset is not None:
        library += f"+{frame.offset:#x}"
    parts = [
        f"{frame.kind:6}",
        frame.qualified_name or frame.function or "?",
        f"at {source}" if source else None,
        f"in {library}" if library else None,
        f"({frame.address:#x})" if frame.address is not None else None,
        f"[{frame.package}]" if frame.package else None,
        "[inlined]" if frame.inlined else None,
        "[a signal arrived here]" if frame.interrupted else None,
        "[from a stack search]" if frame.trust == "scanned" else None,
    ]
    return " ".join(filter(None, parts))


def _format_variable(variable: Variable, indent: str) -> Iterator[str]:
    kind = " (argument)" if variable.argument else ""
    yield inert(f"{indent}{variable.name}{kind} = {value(variable)}")
    for attribute in variable.attributes:
        yield inert(f"{indent}  .{attribute.name} = {value(attribute)}")


def _mentioned(frame: Frame) -> list[str]:
    """`name = value` for the names on the frame's line; its arguments if the line is unknown."""
    known: dict[str, Variable] = {}
    for variable in frame.variables:
        known[variable.name] = variable
        known |= {f"{variable.name}.{part.name}": part for part in variable.attributes}
    if frame.source is None:
        names = [variable.name for variable in frame.variables if variable.argument]
    else:
        code = re.sub(r"""^[\w, ]+=(?!=)|"[^"]*"|'[^']*'|#.*""", "", frame.source)
        found = re.findall(r"(?<![\w.])(\w+)(\.\w+)?(?!\w*=[^=])", code)
        names = [name + rest if name + rest in known else name for name, rest in found]
    shown = [name for name in dict.fromkeys(names) if name in known and name != "self"]
    return [f"{name} = {value(known[name])}" for name in shown]
