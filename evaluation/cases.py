"""The labelled crashes, and the environments that they need."""

import os
import subprocess
import tomllib
import zlib
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

FOLDER = Path(__file__).parent / "crashes"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")).expanduser() / "lastgasp-evaluation"


@dataclass(frozen=True)
class Case:
    """A folder of `crashes`. Each list holds every answer that counts as right."""

    name: str
    source: str
    truth: str
    python: str
    crash_rate: str
    flaky: bool
    signal: list[str]
    phase: list[str]
    cause: list[str]
    culprit: list[str]
    python_line: int
    native: str
    requirements: list[str]
    good: list[str]
    compiled: bool = False
    """On some machines it crashes only if the packages' bytecode is cached."""

    @property
    def script(self) -> Path:
        return FOLDER / self.name / "crash.py"

    def interpreter(self, changes: list[str] | None = None) -> str:
        """In a cached environment with the case's pins, and these in their place."""
        chosen = {pin.partition("==")[0]: pin for pin in [*self.requirements, *(changes or [])]}
        pins = sorted(chosen.values())
        folder = CACHE / f"{self.python}-{zlib.crc32(' '.join(pins).encode()):08x}"
        python, ready = folder / "bin" / "python", folder / "ready"
        if not ready.exists():
            _uv("venv", "--clear", "--python", _base_python(self.python), str(folder))
            if pins:
                bytecode = ["--compile-bytecode"] * self.compiled
                _uv("pip", "install", "--no-deps", *bytecode, "--python", str(python), *pins)
            ready.touch()
        return str(python)


def load_cases(names: list[str]) -> list[Case]:
    known = sorted(path.parent.name for path in FOLDER.glob("*/case.toml"))
    if unknown := set(names) - set(known):
        raise SystemExit(f"No such case in {FOLDER}: {', '.join(sorted(unknown))}")
    labels = ((name, (FOLDER / name / "case.toml").read_text()) for name in names or known)
    return [Case(name, **tomllib.loads(text)) for name, text in labels]


def _base_python(version: str) -> str:
    """The labels name functions that pyenv's builds keep and stripped ones do not."""
    root = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser()
    return str(next(iter(sorted(root.glob(f"versions/{version}.*/bin/python"))), version))


def _uv(*arguments: str) -> None:
    subprocess.run([find_uv_bin(), "--quiet", *arguments], check=True)
