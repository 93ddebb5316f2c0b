"""One module for each experiment. Each has `propose(case)`, which gives None if it cannot help."""

import pkgutil
from collections.abc import Callable
from importlib import import_module

from lastgasp.investigate.case import Case, Proposal

Propose = Callable[[Case], Proposal | None]


def all_experiments() -> dict[str, Propose]:
    names = sorted(module.name for module in pkgutil.iter_modules(__path__))
    return {name: import_module(f"{__name__}.{name}").propose for name in names}
