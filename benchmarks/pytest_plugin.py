"""What `pytest --lastgasp` costs, as ratios to plain pytest."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import compare, verdict

PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "lastgasp"]
FILES, TESTS_PER_FILE = 10, 100
CRASH = "import ctypes\ndef test_crash():\n    ctypes.string_at(0)\n"


def write_suite(folder: Path) -> None:
    (folder / "pytest.ini").write_text("[pytest]\n")
    tests = "".join(f"def test_{n}():\n    assert {n} + 1\n" for n in range(TESTS_PER_FILE))
    for number in range(FILES):
        (folder / f"test_{number}.py").write_text(tests)


def seconds_with_crash() -> float:
    start = time.perf_counter()
    done = subprocess.run([*PYTEST, "--lastgasp"], capture_output=True, text=True)
    assert f"1 failed, {FILES * TESTS_PER_FILE} passed" in done.stdout, done.stdout
    return time.perf_counter() - start


def print_ratio(name: str, times: tuple[float, float, float], target: float | None) -> None:
    print(
        f"{name:30}{times[0]:8.3f} s{times[1]:8.3f} s{times[2]:7.2f}x ", verdict(times[2], target)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder:
        write_suite(Path(folder))
        os.chdir(folder)
        # Other plugins would slow both sides, and flatter the ratio.
        os.environ.update(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", LASTGASP_DIR=f"{folder}/.store")
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        plain = PYTEST[:-2]
        print(f"{'':30}{'plain':>10}{'lastgasp':>10}{'ratio':>8}")
        passing = compare(plain, [*PYTEST, "--lastgasp"], rounds)
        print_ratio("1,000 passing tests", passing, 1.10)
        Path("test_5_crash.py").write_text(CRASH)
        crashed = statistics.median(seconds_with_crash() for _ in range(3))
        print_ratio(
            "and one crash in the middle", (passing[0], crashed, crashed / passing[0]), None
        )


if __name__ == "__main__":
    main()
