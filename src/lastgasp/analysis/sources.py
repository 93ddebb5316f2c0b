"""Adds the text of each frame's line."""

import os
import re
from functools import cache

from lastgasp.environment.distributions import read_file
from lastgasp.record.threads import Frame
from lastgasp.redaction import mask_source

_MAX_FILE = 4 << 20
_MAX_LINE = 200
_CODING = re.compile(rb"(?:[^\n]*\n)?[ \t]*#[^\n]*?coding[:=][ \t]*([-\w.]+)")


class Sources:
    def __init__(self, unchanged_since: float | None = None) -> None:
        self._unchanged_since = unchanged_since
        self._lines = cache(self._read)
        self.changed: list[str] = []
        """Files that were written after the process started, so that their lines may have moved."""

    def add_to(self, frame: Frame) -> None:
        """A native frame's path is one of the build machine, unless the user built it."""
        if frame.kind == "native" and not frame.user_code:
            return
        if frame.file and frame.line and os.path.isabs(frame.file):
            lines = self._lines(frame.file)
            if 0 < frame.line <= len(lines):
                frame.source = mask_source(lines[frame.line - 1].strip()[:4096])[:_MAX_LINE]

    def _read(self, path: str) -> list[str]:
        data = read_file(path, _MAX_FILE)
        if not data or b"\0" in data[:4096]:
            return []
        if self._unchanged_since and os.stat(path).st_mtime > self._unchanged_since:
            self.changed.append(path)
        coding = _CODING.match(data[:512])
        try:
            text = data.decode(coding[1].decode() if coding else "utf-8-sig", errors="replace")
        except (LookupError, UnicodeError):
            text = data.decode(errors="replace")
        return re.split(r"\r\n?|\n", text)
