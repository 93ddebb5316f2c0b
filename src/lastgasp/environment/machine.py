"""This machine's processor."""

import re


def cpu_features() -> frozenset[str] | None:
    try:
        with open("/proc/cpuinfo", encoding="utf-8", errors="replace") as file:
            flags = re.search(r"^(?:flags|Features)\s*:(.*)", file.read(16384), re.MULTILINE)
    except OSError:
        return None
    return frozenset(flags[1].split()) if flags else None
