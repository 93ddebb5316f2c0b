"""Finds the processes that a test has left running, by the store that they inherited."""

import contextlib
import os
import time
from pathlib import Path


def running(store):
    mark = f"LASTGASP_DIR={store}\0".encode()
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if mark in (folder / "environ").read_bytes() and int(folder.name) != os.getpid():
                found.append(int(folder.name))
    return found


def left_running(store, seconds=15):
    """Those that are still there after a wait."""
    deadline = time.monotonic() + seconds
    while (found := running(store)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return found
