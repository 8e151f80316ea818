"""Finds the file of a kernel that a host program names."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...runtime.errors import DeviceError
from ...runtime.words import listing
from ...tools.cache import cached


def keep_kernel(source: bytes) -> Path:
    """A file for a kernel that was given as text."""

    def make(folder: Path) -> None:
        (folder / "from_string.cpp").write_bytes(source)

    return cached("kernels", source, "from_string.cpp", make)


def _around(source: Path, name: Path) -> Iterator[Path]:
    """Examples name their kernels from the root of the tree that they came in, wherever they now are."""
    yield from (folder / name for folder in source.parents)
    for folder in source.parents:
        if folder.name in name.parts[:-1]:
            yield folder.joinpath(*name.parts[name.parts.index(folder.name) + 1 :])


@dataclass(frozen=True)
class KernelFiles:
    includes: Sequence[Path] = ()
    """Folders of kernels, and of the headers that they include."""

    def find(self, name: str, folders: Sequence[str], caller: str) -> Path:
        """`folders` are those in which Metalium looks, and `caller` is the source file that asks."""
        searched = [*map(Path, folders), *self.includes]
        places = [*(folder / name for folder in searched), *_around(Path(caller).resolve(), Path(name))]
        # `Path.is_file` would raise for a name that is too long, or a folder that may not be read.
        if found := next(filter(os.path.isfile, places), None):
            return found.absolute()
        where = listing([*map(str, searched), f"the folders that hold {caller}"])
        hint = "" if Path(name).is_absolute() else f" in {where}: add its folder with -I"
        raise DeviceError(f"there is no kernel file {name}{hint}")
