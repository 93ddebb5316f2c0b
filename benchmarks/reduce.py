"""Reduces a script with lastgasp and with pysource-minimize, one job each, one after the other.

    python benchmarks/reduce.py PYTHON [--example NAME] [--seconds 360]

PYTHON must have the example's requirements; pysource-minimize goes beside lastgasp. The target is
a smaller result than the peer's, in a tenth of the time that the peer is given.
"""

import argparse
import contextlib
import json
import os
import resource
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from measure import LASTGASP, verdict
from pysource_minimize import minimize

EXAMPLES = Path(__file__).parent.parent / "examples" / "reduce"


class TimeIsUp(BaseException):
    pass


def lines(text: str) -> int:
    return sum(bool(line.strip()) for line in text.splitlines())


def ours(python: str, folder: Path) -> tuple[str, int]:
    options = ["--json", "result.json", "--jobs", "1", "--output", "small.py"]
    subprocess.run(
        [*LASTGASP, "reduce", *options, "--", python, "main.py"],
        cwd=folder,
        env=os.environ | {"LASTGASP_DIR": str(folder / "store")},
        check=True,
        capture_output=True,
    )
    trials = json.loads((folder / "result.json").read_text())["trials"]
    return (folder / "small.py").read_text(), trials


def peer(python: str, folder: Path, seconds: float) -> tuple[str, int]:
    """Its test is only that the script dies of the same signal."""
    deadline = time.monotonic() + seconds
    best, trials = (folder / "main.py").read_text(), 0

    def status(text: str) -> int | None:
        (folder / "candidate.py").write_text(text)
        with contextlib.suppress(subprocess.TimeoutExpired):
            command = [python, "candidate.py"]
            return subprocess.run(command, cwd=folder, capture_output=True, timeout=10).returncode
        return None

    def crashes(text: str) -> bool:
        nonlocal best, trials
        if time.monotonic() > deadline:
            raise TimeIsUp
        trials += 1
        same = status(text) == wanted
        best = min(best, text, key=len) if same else best
        return same

    wanted = status(best)
    with contextlib.suppress(TimeIsUp):
        minimize(best, crashes)
    return best, trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("--example", default="thumbnail-pipeline")
    parser.add_argument("--seconds", type=float, default=360)
    options = parser.parse_args()
    python = os.path.abspath(shutil.which(options.python) or options.python)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    rivals = {
        "lastgasp": lambda folder: ours(python, folder),
        "pysource-minimize": lambda folder: peer(python, folder, options.seconds),
    }
    rows = []
    for name, reduce in rivals.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = shutil.copytree(EXAMPLES / options.example, Path(scratch, "work"))
            start = time.perf_counter()
            text, trials = reduce(folder)
            rows.append((time.perf_counter() - start, lines(text)))
        print(f"{name:18} {rows[-1][0]:6.1f} s {trials:6} trials {lines(text):4} lines", flush=True)
    time_ratio, size_ratio = (own / theirs for own, theirs in zip(*rows, strict=True))
    print(f"time ratio {time_ratio:.3f}  {verdict(time_ratio, 0.1)}")
    print(f"size ratio {size_ratio:.3f}  {verdict(size_ratio, 0.99)}")


if __name__ == "__main__":
    main()
