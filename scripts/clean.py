"""Remove what Dojix wrote in a folder, and keep what anyone else wrote or changed."""

import argparse
import os
import shutil
from contextlib import suppress
from pathlib import Path

from ..sim.tools.cache import say
from ..sim.tools.outputs import BACKUP, CHECKSUMS, SCRATCH, Folder, Owner
from ..sim.verilog import file_list
from . import options

MOST_NAMED = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_output(parser, Path("build"))


def _remove_files(path: Path) -> None:
    names = [str(each.relative_to(path)) for each in path.iterdir() if each.is_file()]
    with Folder(path) as folder:
        for name in names:
            if name.endswith(".f") and file_list.owner(folder, name.removesuffix(".f")) is Owner.DOJIX:
                (path / name).unlink()
        # A folder's checksums may be of files in the folders below it.
        for name in {*names, *folder.recorded} - {CHECKSUMS}:
            folder.remove(name)


def _clean(path: Path) -> None:
    _remove_files(path)
    for below in path.iterdir():
        if below.is_symlink() or not below.is_dir() or below.name == BACKUP:
            continue
        if below.name.startswith(SCRATCH):  # A run that was killed left it.
            shutil.rmtree(below)
        else:
            _clean(below)
    with suppress(OSError):  # It is not empty.
        path.rmdir()


def run(arguments: argparse.Namespace) -> int:
    if arguments.output.is_dir():
        _clean(arguments.output)
    kept = sorted(
        str(Path(folder, name))
        for folder, _, names in os.walk(arguments.output)
        for name in names
        if name != CHECKSUMS
    )
    if kept:
        more = [f"and {len(kept) - MOST_NAMED} more"] if len(kept) > MOST_NAMED else []
        say("\n  ".join(["Kept what you may have written or changed:", *kept[:MOST_NAMED], *more]))
    return 0
