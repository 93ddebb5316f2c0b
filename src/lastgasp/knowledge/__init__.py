"""What lastgasp knows about functions and libraries by name, kept in the text files here.

A file lists one name to a line. `name*` matches the start of a name and `*name*` any part.
"""

import os
from functools import cache
from typing import NamedTuple


class _Names(NamedTuple):
    exact: frozenset[str]
    starts: tuple[str, ...]
    parts: tuple[str, ...]


def is_listed(topic: str, name: str | None) -> bool:
    if not name:
        return False
    names = _load(topic)
    return (
        name in names.exact
        or name.startswith(names.starts)
        or any(part in name for part in names.parts)
    )


@cache
def _load(topic: str) -> _Names:
    with open(os.path.join(os.path.dirname(__file__), f"{topic}.txt"), encoding="utf-8") as file:
        lines = [line for line in map(str.strip, file) if line and not line.startswith("#")]
    for line in lines:
        if "*" in line.strip("*") or (line.startswith("*") and not line.endswith("*")):
            raise ValueError(f"{topic}.txt: {line!r} is not `name`, `name*` or `*name*`")
    return _Names(
        exact=frozenset(line for line in lines if "*" not in line),
        starts=tuple(line[:-1] for line in lines if line[-1] == "*" != line[0]),
        parts=tuple(line[1:-1] for line in lines if line[0] == "*"),
    )
