"""An interpreter, what is installed for it, and the machine under it."""

from typing import Literal

import msgspec

from lastgasp.record.base import Record
from lastgasp.record.process import Package

Route = Literal["loaded", "LD_PRELOAD", "RPATH", "LD_LIBRARY_PATH", "RUNPATH", "system", "package"]
"""How the loader comes to a library. `package`: only if a package loads it by its full path."""


class PythonBuild(Record):
    """An interpreter, and where it looks for modules."""

    executable: str | None = None
    version: str | None = None
    implementation: str | None = None
    compiler: str | None = None
    free_threaded: bool | None = None
    debug: bool | None = None
    prefix: str | None = None
    kind: Literal["venv", "conda", "plain"] | None = None
    search_path: list[str] = []
    """`sys.path`. If it is empty, the installed packages are unknown."""


class FoundLibrary(Record):
    """A shared library, as the loader would find it."""

    name: str
    """The name that binaries ask for, such as `libcudnn.so.8`."""
    path: str
    version: str | None = None
    route: Route | None = None


class System(Record):
    """The operating system and its two main libraries."""

    distribution: str | None = None
    kernel: str | None = None
    architecture: str | None = None
    glibc: str | None = None
    libstdcxx: FoundLibrary | None = None
    """Its version is the newest that it offers, such as `GLIBCXX_3.4.30`."""


class Processor(Record):
    """The CPU."""

    model: str | None = None
    cores: int | None = None
    features: list[str] = []
    """As /proc/cpuinfo names them."""


class Limits(Record):
    """In bytes. None: there is no limit, or it is unknown."""

    stack: int | None = None
    shared_memory: int | None = None
    """The size of /dev/shm."""
    cgroup_memory: int | None = None
    memory: int | None = None
    """All that the machine has."""


class Gpu(Record):
    """One graphics processor."""

    model: str
    memory: int | None = None
    compute_capability: str | None = None


class Cuda(Record):
    """NVIDIA's devices, driver and libraries."""

    driver: str | None = None
    driver_supports: str | None = None
    """The newest CUDA that the driver can run, by nvidia-smi's account."""
    gpus: list[Gpu] = []
    libraries: list[FoundLibrary] = []


class Environment(Record):
    """What a Python program runs on."""

    python: PythonBuild | None = None
    packages: list[Package] = []
    """The installed distributions. Of two with one name, the one that Python would import."""
    conda_packages: list[Package] = []
    """What else conda installed, such as libraries and compilers."""
    system: System = msgspec.field(default_factory=System)
    processor: Processor = msgspec.field(default_factory=Processor)
    limits: Limits = msgspec.field(default_factory=Limits)
    cuda: Cuda = msgspec.field(default_factory=Cuda)
    variables: dict[str, str] | None = None
    """The environment variables that are on the allow-list."""
    notes: list[str] = []
    """What could not be found out, and why."""


class Difference(Record):
    """One way in which two environments differ."""

    area: Literal["package", "python", "system", "processor", "limit", "gpu", "variable"]
    subject: str
    a: str | None = None
    b: str | None = None
    """None: the second environment does not have it."""
    relevance: Literal["high", "medium", "low"] = "low"
    reason: str | None = None
    """Why it could matter."""
