"""Finds the best confinement that this machine allows, by trying it."""

import contextlib
import os
from collections.abc import Iterator

from lastgasp.sandbox import landlock
from lastgasp.sandbox.base import Sandbox
from lastgasp.sandbox.copied import Copied
from lastgasp.sandbox.namespaces import Namespaces
from lastgasp.sandbox.plan import Method, Plan, Protection
from lastgasp.sandbox.scratch import scratch_folder

_SIGNALS = "signal your other processes"


@contextlib.contextmanager
def sandbox(plan: Plan, method: Method) -> Iterator[Sandbox]:
    with scratch_folder() as scratch:
        os.mkdir(logs := os.path.join(scratch, "logs"))
        if method == "namespaces":
            made: Sandbox = Namespaces(plan, scratch, logs)
        else:
            made = Copied(plan, scratch, logs, locked=method == "landlock")
        with contextlib.closing(made):
            yield made


def find_protection() -> Protection:
    version = landlock.version()
    try:
        with sandbox(Plan("/"), "namespaces") as made:
            hidden = isinstance(made, Namespaces) and made.hides_processes
        return Protection("namespaces", () if hidden or version >= landlock.SCOPES else (_SIGNALS,))
    except OSError as error:
        obstacle = f"{error.filename}: {error.strerror}"
    if not version:
        return Protection("none", ("change or delete your files", "reach the network"), obstacle)
    gaps = {
        "change the permissions and times of your files": True,
        "empty your files": version < landlock.TRUNCATION,
        "change or leave shared memory in /dev/shm": True,
        "use UDP" if version >= landlock.TCP else "reach the network": True,
        "reach servers through Unix sockets": version < landlock.UNIX_SOCKETS,
        _SIGNALS: version < landlock.SCOPES,
    }
    return Protection("landlock", tuple(gap for gap, is_open in gaps.items() if is_open), obstacle)
