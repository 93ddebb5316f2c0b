"""What every command writes: errors, notes and the `--json` file."""

from __future__ import annotations

import os
import sys

from lastgasp.errors import LastgaspError

TYPE_CHECKING = False  # `run` starts before every program, and `typing` is slow to import
if TYPE_CHECKING:
    from lastgasp.record.base import Record
    from lastgasp.record.crash import Crash


def print_error(error: LastgaspError) -> None:
    print_note(error.problem, error.next_step)


def print_note(*lines: str) -> None:
    """Write to stderr. One that is closed or full must not change how the command ends."""
    from lastgasp.render.text import inert, write

    write(sys.stderr, ["lastgasp: " + inert(lines[0]), *map(inert, lines[1:])])


def save_crashes(crashes: list[Crash]) -> bool:
    """Whether all were saved. If not, stderr says why."""
    from lastgasp.store import try_save

    if failure := try_save(*crashes):
        print_error(failure)
    return failure is None


def check_json_path(path: str | None) -> None:
    """Refuse a file that cannot be written before any work is done."""
    if path is None:
        return
    folder = os.path.dirname(path) or "."
    if os.path.isdir(path) or not path:
        reason = "it is a folder"
    elif not os.path.isdir(folder):
        reason = f"the folder {folder} does not exist"
    elif not os.access(path if os.path.exists(path) else folder, os.W_OK):
        reason = "permission denied"
    else:
        return
    raise LastgaspError(f"Cannot write {path}: {reason}.", "Give another file.")


def protect_inputs(output: str | None, inputs: list[str]) -> None:
    if not (output and os.path.isfile(output)):
        return
    if any(os.path.exists(path) and os.path.samefile(path, output) for path in inputs):
        raise LastgaspError(f"--json would overwrite the input {output}.", "Give another file.")


def write_failure(path: str | None, error: LastgaspError) -> None:
    """The `--json` of a command that could not do its job: no crashes, and the reason."""
    from contextlib import suppress

    from lastgasp.record.crash import Result

    with suppress(LastgaspError):  # the first error is the one to tell
        write_json(path, Result(notes=[str(error)]))


def write_json(path: str | None, record: Record) -> None:
    if path is not None:
        from lastgasp.record.codec import encode

        write_file(path, encode(record, indent=True))


def write_file(path: str, data: bytes) -> None:
    """Replace a file in one step; write through a link, a pipe or a device."""
    from lastgasp.store.atomic import write_atomically

    try:
        special = os.path.islink(path) or (os.path.exists(path) and not os.path.isfile(path))
        if special or not os.access(os.path.dirname(path) or ".", os.W_OK):
            with open(path, "ab" if path.startswith("/dev/") else "wb") as file:
                file.write(data)
        else:
            write_atomically(path, data, durable=False)
    except OSError as error:
        raise LastgaspError(
            f"Cannot write {path}: {error.strerror}.", "Give another file."
        ) from None
