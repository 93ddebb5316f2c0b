"""The folder that an investigation leaves: the reproducer, its requirements and the reports."""

import os
from pathlib import Path

from lastgasp import report, store
from lastgasp.errors import LastgaspError
from lastgasp.record.crash import Crash
from lastgasp.store.atomic import write_atomically

_MARK = ".lastgasp-investigation"


def check_folder(path: str) -> None:
    """Refuse a folder whose files could be overwritten, before any work is done."""
    folder = Path(path)
    if folder.exists() and not (folder / _MARK).exists():
        if not folder.is_dir() or any(folder.iterdir()):
            raise LastgaspError(f"{path} already exists.", "Give --output a new or empty folder.")
    elif not os.access(next(p for p in folder.absolute().parents if p.exists()), os.W_OK):
        raise LastgaspError(f"{path} cannot be created.", "Give --output another folder.")


def write_folder(crash: Crash, path: str | None) -> Path:
    folder = Path(path) if path else store.folder() / "investigations" / crash.id
    files = {"report.md": report.markdown(crash), "report.html": report.html(crash), _MARK: ""}
    if reproducer := crash.reproducer:
        files[os.path.basename(reproducer.file_name)] = reproducer.script
        files["requirements.txt"] = _lines(reproducer.requirements)
    if pins := next((r.pins for r in crash.diagnosis.remedies if r.verified and r.pins), None):
        files["fix.txt"] = _lines(pins)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name, text in files.items():
            write_atomically(folder / name, text.encode(errors="backslashreplace"), durable=False)
    except OSError as error:
        raise LastgaspError(
            f"The reports could not be written to {folder}: {error.strerror}.",
            f"Make them with: lastgasp report {crash.id}",
        ) from None
    return folder


def _lines(items: list[str]) -> str:
    return "".join(f"{item}\n" for item in items)
