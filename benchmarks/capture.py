"""From the fault to the report on screen, beside gdb and pystack on a core of the same crash.

    python benchmarks/capture.py [--rounds N] [-- PYTHON SCRIPT]

With a crashing command it compares the tools; with none it compares a small and an 8 GB process.
The kernel must write cores into the working folder (`core_pattern` is `core`).
"""

import argparse
import glob
import json
import os
import shutil
import statistics
import subprocess
import sysconfig
import tempfile
import time
from datetime import datetime
from pathlib import Path

from measure import LASTGASP, python

QUIET = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
FILL_AND_CRASH = "import ctypes; held = bytearray(b'x') * {}; ctypes.string_at(8)"
ATTEMPTS = 40


def start(command: list[str], folder: str) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [*LASTGASP, "run", "--json", "result.json", "--timeout", "30", "--", *command],
        cwd=folder,
        env=os.environ | {"LASTGASP_DIR": f"{folder}/store"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
    )


def fault_to_screen(command: list[str], folder: str) -> float:
    """The record has the time of the signal; the report's last line starts with `Saved as`."""
    for _ in range(ATTEMPTS):
        with start(command, folder) as child:
            shown = [time.time() for line in child.stderr or () if line.startswith("Saved as")]
        crashes = json.loads(Path(folder, "result.json").read_text())["crashes"]
        if shown and crashes[0]["signal"]:
            return shown[0] - datetime.fromisoformat(crashes[0]["time"]).timestamp()
    raise SystemExit("The command does not crash.")


def peak_megabytes(command: list[str], folder: str) -> float:
    """The highest peak among lastgasp's own processes."""
    peak = 0
    with start(command, folder) as child:
        while child.poll() is None:
            peak = max([peak, *own_peaks(child.pid)])
            time.sleep(0.005)
    return peak / 1024


def own_peaks(pid: int) -> list[int]:
    try:
        status = Path(f"/proc/{pid}/status").read_text()
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:
        return []
    fields = dict(line.split(":", 1) for line in status.splitlines())
    own = [] if int(fields["TracerPid"]) else [int(fields.get("VmHWM", "0").split()[0])]
    return own + [peak for child in children for peak in own_peaks(int(child))]


def dump_core(command: list[str], folder: str) -> tuple[str, float]:
    """The core, and the time from its first byte to the end of the process."""
    with_core = ["timeout", "30", "sh", "-c", 'ulimit -Sc unlimited; exec "$@"', "sh", *command]
    for _ in range(ATTEMPTS):
        with subprocess.Popen(with_core, cwd=folder, **QUIET) as child:
            while child.poll() is None and not glob.glob(f"{folder}/core*"):
                time.sleep(0.002)
            began = time.perf_counter()
        if cores := glob.glob(f"{folder}/core*"):
            return cores[0], time.perf_counter() - began
    raise SystemExit("The command leaves no core.")


def timed(command: list[str]) -> float:
    began = time.perf_counter()
    subprocess.run(command, check=True, timeout=600, **QUIET)
    return time.perf_counter() - began


def compare_tools(command: list[str], rounds: int) -> None:
    pystack = os.path.join(sysconfig.get_path("scripts"), "pystack")
    program = shutil.which(command[0]) or command[0]
    times: dict[str, list[float]] = {"lastgasp": [], "gdb": [], "core and pystack": []}
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as folder:
            times["lastgasp"].append(fault_to_screen(command, folder))
            core, dumping = dump_core(command, folder)
            times["gdb"].append(timed(["gdb", "-q", "-batch", "-ex", "bt", program, core]))
            reading = timed([pystack, "core", "--native-all", core, program])
            times["core and pystack"].append(dumping + reading)
    ours = statistics.median(times["lastgasp"])
    for name, seconds in times.items():
        middle = statistics.median(seconds)
        print(f"{name:18}{middle:7.2f} s {middle / ours:6.1f} times lastgasp's")


def compare_sizes(rounds: int) -> None:
    for name, size in (("1 MB", 1 << 20), ("8 GB", 8 << 30)):
        command = python(FILL_AND_CRASH.format(size))
        with tempfile.TemporaryDirectory() as folder:
            seconds = statistics.median(fault_to_screen(command, folder) for _ in range(rounds))
            print(f"{name} process {seconds:6.2f} s {peak_megabytes(command, folder):6.1f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("command", nargs="*")
    options = parser.parse_args()
    command = [os.path.abspath(part) if os.path.exists(part) else part for part in options.command]
    if command:
        compare_tools(command, options.rounds)
    else:
        compare_sizes(options.rounds)


if __name__ == "__main__":
    main()
