"""Tells a kill for lack of memory from any other SIGKILL, by the control group's count."""

from __future__ import annotations

import os
import time

from lastgasp.capture import procfs

REFRESH_SECONDS = 5.0
"""A rise of the count that no death in the program explains is forgotten within two of these."""

_NO_LIMIT = 1 << 60


class MemoryGroup:
    """A memory control group, of version 1 or 2."""

    def __init__(self, folder: str, version: int) -> None:
        self.folder = folder
        self.version = version

    def oom_kills(self) -> int | None:
        return self._count(
            "memory.oom_control" if self.version == 1 else "memory.events", b"oom_kill"
        )

    def limit(self) -> int | None:
        """The tightest limit of this group and those above it."""
        if self.version == 1:
            limit = self._count("memory.stat", b"hierarchical_memory_limit")
            return limit if limit and limit < _NO_LIMIT else None
        limits, folder = [], self.folder
        while text := procfs.read_file(f"{folder}/memory.max").strip():
            limits += [int(text)] if text.isdigit() else []
            folder = os.path.dirname(folder)
        return min(limits, default=None)

    def _count(self, file: str, name: bytes) -> int | None:
        words = procfs.read_file(f"{self.folder}/{file}").split()
        return int(words[words.index(name) + 1]) if name in words[:-1] else None


def find_group(membership: bytes, mounts: bytes) -> MemoryGroup | None:
    """The group that a /proc/PID/cgroup names, found through a /proc/PID/mountinfo."""
    paths = {}
    for line in os.fsdecode(membership).splitlines():
        controllers, _, path = line.partition(":")[2].partition(":")
        paths.update(dict.fromkeys(controllers.split(","), path))
    version, path = (1, paths["memory"]) if "memory" in paths else (2, paths.get("", ""))
    for line in os.fsdecode(mounts).splitlines():
        mount, _, source = (part.split() for part in line.partition(" - "))
        if len(mount) < 5 or len(source) < 3:
            continue
        memory = source[0] == "cgroup" and "memory" in source[2].split(",")
        root = mount[3].rstrip("/")
        if (memory if version == 1 else source[0] == "cgroup2") and f"{path}/".startswith(
            f"{root}/"
        ):
            return (
                MemoryGroup((mount[4] + path[len(root) :]).rstrip("/"), version) if path else None
            )
    return None


def group_of(pid: int | str) -> MemoryGroup | None:
    return find_group(procfs.read(pid, "cgroup"), procfs.read("self", "mountinfo"))


class OomWatch:
    """Counts out-of-memory kills, and lets each explain one death."""

    def __init__(self) -> None:
        self._own = group_of("self")
        self._seen: dict[str, int] = {}
        self._unexplained: dict[str, list[float]] = {}
        if self._own:
            self._seen[self._own.folder] = self._own.oom_kills() or 0
        self._machine_kills = _machine_kills()

    def refresh(self) -> None:
        if self._own:
            self._recent_kills(self._own)

    def judge(self, pid: int) -> dict[str, object]:
        """The fields of a `Capture` that say whether memory is why this process got SIGKILL."""
        group = group_of(pid) or self._own
        if group is None or group.oom_kills() is None:
            return {}
        if group.folder not in self._seen:  # the program moved; its new group has a past
            since_start = _machine_kills() - self._machine_kills
            self._seen[group.folder] = max(0, (group.oom_kills() or 0) - since_start)
        kills = self._recent_kills(group)
        killed = bool(kills)
        del kills[:1]
        return {"oom_killed": killed, "memory_limit": group.limit()}

    def _recent_kills(self, group: MemoryGroup) -> list[float]:
        now, seen = time.monotonic(), self._seen[group.folder]
        self._seen[group.folder] = count = group.oom_kills() or seen
        kills = self._unexplained.setdefault(group.folder, [])
        kills[:] = [when for when in kills if now - when < REFRESH_SECONDS] + [now] * (count - seen)
        return kills


def _machine_kills() -> int:
    return int((procfs.read_file("/proc/vmstat").partition(b"\noom_kill ")[2] or b"0").split()[0])
