"""Makes real core files, without changing any setting of the kernel."""

import resource
import shutil
from pathlib import Path

import pytest

from support.commands import bounded

needs_gdb = pytest.mark.skipif(not shutil.which("gdb"), reason="gdb is not installed")
WITH_CORE = ("sh", "-c", 'ulimit -Sc unlimited; exec "$@"', "sh")


def skip_without_kernel_cores():
    pattern = Path("/proc/sys/kernel/core_pattern").read_text().strip()
    if not pattern.startswith("core") or resource.getrlimit(resource.RLIMIT_CORE)[1] != -1:
        pytest.skip("the kernel does not write cores into the working folder here")


def run_with_core(lastgasp, *command):
    """One crash seen twice: the outcome of `run`, and the core that the same process left."""
    skip_without_kernel_cores()
    outcome = lastgasp("run", "--", *WITH_CORE, *command)
    [core] = lastgasp.folder.glob("core*")
    return outcome, core


def gdb(folder, command, *steps):
    """Run a program under gdb until it stops, then give gdb these commands; return its output."""
    options = [part for step in ("run", *steps) for part in ("-ex", step)]
    quiet = ["-q", "-batch", "-nx", "-iex", "set debuginfod enabled off"]
    _, stdout, stderr = bounded(["gdb", *quiet, *options, "--args", *command], cwd=folder)
    return stderr + stdout
