"""Facts about installed files that `check` gathers and the rules judge. They are not saved."""

import msgspec

from lastgasp.record.base import Record
from lastgasp.record.environment import Cuda, Route


class Need(Record):
    """A library that one file asks the loader for, and what it would get."""

    name: str
    asker: str
    path: str | None = None
    """None if it is nowhere to be found."""
    route: Route | None = None
    missing_versions: list[str] = []
    """Symbol versions, such as `GLIBCXX_3.4.30`, that the library lacks."""
    newest_version: str | None = None
    """The last of that series that it has."""
    displaced: str | None = None
    """Another file of that name, which the loader passes over."""
    displaced_installed: bool = False
    """That file is part of the environment, and not of the system."""
    displaced_suffices: bool = False
    """That file has all the symbol versions."""


class Load(Record):
    """What would go wrong, or unexpectedly, on loading one file with all that it needs."""

    path: str
    module: str | None = None
    """Its name, if it is an extension module."""
    needs: list[Need] = []


class ChangedFile(Record):
    """A file that is not as its distribution's RECORD has it."""

    path: str
    size: int | None = None
    """None if it is gone."""
    recorded_size: int | None = None
    binary: bool = False


class Requirement(Record):
    """A requirement that applies and is not met."""

    text: str
    package: str
    installed: str | None = None
    compiled_against: bool = False
    """The binaries of the distribution that asks for it use that package's."""


class Installed(Record):
    """One distribution, or a module that belongs to none."""

    name: str
    version: str | None = None
    listed: bool = True
    """It is a distribution."""
    requires: list[str] = []
    unmet: list[Requirement] = []
    loads: list[Load] = []
    """One for each of its binaries."""
    cuda_names: list[str] = []
    """CUDA libraries that its binaries name, in order to load them when first needed."""
    changed: list[ChangedFile] = []
    cut_short: list[str] = []
    """Binaries that end before their last segment does."""

    @property
    def title(self) -> str:
        return f"{self.name} {self.version}" if self.version else self.name


class Overlap(Record):
    """Files that several distributions installed, each with other content."""

    packages: list[str]
    titles: list[str]
    files: list[str]
    binary: bool = False
    code: bool = False
    """Some are modules that programs import, as opposed to tests or documents."""
    winner: str | None = None
    """The title of the one whose version of the first file is there."""


class Installation(Record):
    """An environment's files, taken together."""

    packages: list[Installed] = []
    overlaps: list[Overlap] = []
    lost_preloads: list[str] = []
    """Entries of LD_PRELOAD that name no library."""
    cuda: Cuda = msgspec.field(default_factory=Cuda)
