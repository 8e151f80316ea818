"""Finds the operators' kernels, and reads each with the helpers of ttnn's that it includes."""

import os
import re
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from ...sim.metal.build.entry import Entry, find_entry
from .text import without_comments
from .wheel import Tree

_ENTRY = re.compile(r"\bvoid\s+(kernel_main|MAIN)\b|\bTT_KERNEL\b")
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*[<"]([^>"]+)', re.MULTILINE)
_CONSTANT = re.compile(r"\bconst(?:expr)?\s[\w:\s]*?(\w+)\s*=([^;]*)")


@cache
def code(path: Path) -> str:
    return without_comments(path.read_text(encoding="utf-8"))


@cache
def _includes(path: Path, folders: tuple[Path, ...]) -> list[Path]:
    """The files that it includes under any condition, of those that are beside it or in `folders`."""
    names = _INCLUDE.findall(code(path))
    places = ([folder / name for folder in (path.parent, *folders)] for name in names)
    found = (next(filter(Path.is_file, each), None) for each in places)
    return [Path(os.path.normpath(each)) for each in found if each]


@dataclass(frozen=True)
class Kernel:
    tree: Tree
    path: Path

    @property
    def name(self) -> str:
        return self.path.relative_to(self.tree.library).as_posix()

    @cached_property
    def files(self) -> list[Path]:
        """Itself, and then ttnn's files that it may include, the nearest first."""
        files = [self.path]
        for path in files:
            included = _includes(path, (self.path.parent, *self.tree.include_dirs))
            files += [each for each in dict.fromkeys(included) if each not in files]
        return files

    @cached_property
    def text(self) -> str:
        return "\n".join(map(code, self.files))

    @cached_property
    def entry(self) -> Entry | None:
        return find_entry(code(self.path))

    @cached_property
    def is_compute(self) -> bool:
        return self.path.parent.name == "compute" or "api/compute/" in self.text

    @cached_property
    def definitions(self) -> dict[str, list[str]]:
        """For each constant, what it is set to."""
        found: dict[str, list[str]] = {}
        for name, expression in _CONSTANT.findall(self.text):
            found.setdefault(name, []).append(expression)
        return found

    def nearest_folder_with(self, header: str) -> Path | None:
        """Among the operators' folders. A host may add one to a kernel's include path."""
        if header.startswith((".", "/")):
            return None
        for folder in self.path.parents:
            if folder.is_relative_to(self.tree.operations) and (
                found := min(folder.rglob(header), default=None)
            ):
                return found.parents[header.count("/")]
        return None


def find(tree: Tree) -> list[Kernel]:
    """Every `.cpp` file that has a kernel's entry point."""
    return [Kernel(tree, path) for path in sorted(tree.library.rglob("*.cpp")) if _ENTRY.search(code(path))]
