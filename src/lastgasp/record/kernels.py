"""A Jupyter kernel that runs under lastgasp."""

from lastgasp.record.base import Record
from lastgasp.record.crash import Result


class Kernel(Record):
    name: str
    folder: str
    python: str | None = None
    display_name: str | None = None


class KernelResult(Result):
    """What `jupyter` installed or removed."""

    kernel: Kernel | None = None
