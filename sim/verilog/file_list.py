"""Brings a block's `.f` list up to date, and keeps what the user has changed in it.

A list is bare names, so that any tool can read it. In place of a checksum it has the block's core, which
holds the same names.
"""

import os
import re
from pathlib import Path

import yaml

from ..tools.cache import say
from ..tools.outputs import STAMP, Folder, Owner
from .emit import Design


def in_core(path: Path) -> list[str]:
    """The files that one of Dojix's cores names; none, if it is some other file."""
    try:
        core = yaml.safe_load(path.read_bytes())
        names = core["filesets"]["rtl"]["files"] if core["name"].startswith("dojix:rtl:") else []
        return names if all(re.fullmatch(r"\w+\.v", name) for name in names) else []
    except (OSError, yaml.YAMLError, LookupError, TypeError, AttributeError):
        return []


def _content(lines: list[str]) -> bytes:
    return os.fsencode("".join(f"{line}\n" for line in lines))


def owner(folder: Folder, block: str) -> Owner:
    """Who wrote the block's list: the owner of its core if the two agree, and otherwise the user."""
    path = folder.path / f"{block}.f"
    core = f"{block}.core"
    if not os.path.lexists(path):
        return Owner.NOBODY
    names = in_core(folder.path / core)
    agrees = names and path.is_file() and not path.is_symlink() and path.read_bytes() == _content(names)
    return folder.owner(core) if agrees else Owner.USER


class Update:
    """A three-way merge of one list: what was emitted before, what is there, and what is emitted anew.

    It is planned, and written into `staging`, before anything in the folder changes.
    """

    def __init__(self, folder: Folder, block: str, design: Design, staging: Path) -> None:
        self._folder = folder
        self._name = f"{block}.f"
        self._staged = staging / f"{block}.f"
        self._owner = owner(folder, block)
        path = folder.path / self._name
        earlier = os.fsdecode(path.read_bytes()).splitlines() if path.is_file() else []
        listed = [line.strip() for line in earlier]
        emitted = in_core(path.with_suffix(".core"))
        top = design.top.name
        lines = list(design.files)
        # Only modules that this block had under this prefix are ours to remove.
        self._unused = {name for name in emitted if name.startswith(f"{top}_")} - design.files.keys()
        # A symlink, or a user's list that lacks this top, is not merged. The new list goes beside it.
        self._is_foreign = self._owner is Owner.USER and (f"{top}.v" not in listed or path.is_symlink())
        if self._is_foreign:
            lines.append(f"// {STAMP}")
        elif self._owner is Owner.USER:
            # A module that was emitted before, and is not listed, is one that the user took out.
            known = {*listed, *emitted}
            place = listed.index(f"{top}.v")
            added = [name for name in lines if name not in known and folder.owner(name) is Owner.NOBODY]
            dropped = {name for name in self._unused if folder.owner(name) is not Owner.USER}
            lines = [
                line for line in (*earlier[:place], *added, *earlier[place:]) if line.strip() not in dropped
            ]
        self._is_current = lines == earlier
        self._has_users_lines = sorted(lines) != sorted(design.files)
        self._staged.write_bytes(_content(lines))

    def place(self) -> None:
        """Moves the new list into the folder. One that may hold the user's changes is backed up first."""
        path = self._folder.path / self._name
        if self._is_foreign:
            self._folder.place(self._staged, self._name)
            return
        if self._owner is Owner.USER and self._has_users_lines:
            say(f"Kept your changes to {path}")
        if self._owner in (Owner.USER, Owner.UNSURE):
            if self._is_current:
                return
            self._folder.back_up(self._name)
        self._staged.replace(path)

    def remove_unused_modules(self) -> None:
        for name in sorted(self._unused):
            if not self._folder.remove(name):
                say(f"Kept {self._folder.path / name}, which you changed, though the design no longer has it")
