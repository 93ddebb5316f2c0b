"""Which of a frame's variables its line of Python uses."""

import re

from lastgasp.record.threads import Frame, Variable

_NOT_READ = re.compile(r"""^[\w, ]+=(?!=)|^for [\w, ()]+? in\b|"[^"]*"|'[^']*'|#.*""")
_NAME = re.compile(r"(?<![\w.])([^\W\d][\w.]*)(\(|=(?!=))?")


def names_read(line: str) -> list[str]:
    """Dotted names, without keywords of calls and without the methods that are called on them."""
    found = _NAME.findall(_NOT_READ.sub("", line))
    names = (
        name.rpartition(".")[0] if after == "(" else name for name, after in found if after != "="
    )
    return list(dict.fromkeys(filter(None, names)))


def variables_used(frame: Frame) -> dict[str, Variable]:
    """By the name that the line uses; the arguments if the line is unknown."""
    if frame.source is None:
        return {variable.name: variable for variable in frame.variables if variable.argument}
    known: dict[str, Variable] = {}
    for variable in frame.variables:
        known[variable.name] = variable
        known |= {f"{variable.name}.{part.name}": part for part in variable.attributes}
    used = {}
    for name in names_read(frame.source):
        while name and name not in known:
            name = name.rpartition(".")[0]
        if name:
            used[name] = known[name]
    return used
