"""Prints crashes."""

from typing import TextIO

from lastgasp.record.crash import Crash
from lastgasp.render.stacks import format_threads
from lastgasp.render.summary import format_summary
from lastgasp.render.text import Screen, inert, write
from lastgasp.render.words import headline, process_title

_THREAD_ROWS = 40


def print_crash(crash: Crash, stream: TextIO | None, *, saved: bool) -> None:
    screen = Screen.of(stream)
    lines = ["", *format_summary(crash, screen)]
    if saved:
        name = inert(crash.id)
        parts = [f"Saved as {name}. All threads:", f"lastgasp show {name}"]
        hint = [line] if len(line := " ".join(parts)) <= screen.width else parts
        lines += ["", *(screen.paint(part, "dim") for part in hint)]
    write(stream, lines)


def print_repeat(crash: Crash, stream: TextIO | None, *, saved: bool) -> None:
    """One line for a crash like one that was already shown."""
    where = f" ({title})" if (title := process_title(crash)) else ""
    line = f"The same again{where}: {headline(crash)}." + f" Saved as {crash.id}." * saved
    write(stream, [inert(line)])


def print_details(crash: Crash, stream: TextIO | None, *, full: bool) -> None:
    screen = Screen.of(stream)
    lines = list(format_summary(crash, screen))
    if full:
        from lastgasp.render.details import format_everything

        lines += format_everything(crash, screen)
    else:
        lines += format_threads(crash.threads, screen, _THREAD_ROWS)
        hint = f"Every frame, variable and register: lastgasp show {inert(crash.id)} --full"
        lines += ["", screen.paint(hint, "dim")]
    write(stream, lines)


def crash_text(crash: Crash, width: int = 100) -> str:
    """The summary as plain text, for a place that is not a terminal."""
    return "\n".join(line.rstrip() for line in format_summary(crash, Screen(width)))
