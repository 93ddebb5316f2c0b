"""From "Segmentation fault" in a Python program to the cause and the package.

PYTEST_DONT_REWRITE: pytest would warn when a plugin's package is imported before pytest starts.
"""

__version__ = "0.1.0"
__all__ = ["Crash", "IsolatedExecutor", "LastgaspError", "NativeCrash", "Result", "isolated", "run"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lastgasp.errors import LastgaspError
    from lastgasp.isolation.decorator import isolated
    from lastgasp.isolation.errors import NativeCrash
    from lastgasp.isolation.executor import IsolatedExecutor
    from lastgasp.record.crash import Crash, Result
    from lastgasp.runner.api import run

_HOMES = {
    "Crash": "lastgasp.record.crash",
    "IsolatedExecutor": "lastgasp.isolation.executor",
    "LastgaspError": "lastgasp.errors",
    "NativeCrash": "lastgasp.isolation.errors",
    "Result": "lastgasp.record.crash",
    "isolated": "lastgasp.isolation.decorator",
    "run": "lastgasp.runner.api",
}


def __getattr__(name: str) -> object:
    """Import a public name on first use: `lastgasp run` comes here before every program."""
    if name not in _HOMES:
        raise AttributeError(f"module 'lastgasp' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
