"""Fetches the operators' sources from the pinned `ttnn` wheel into the user's cache.

Only ttnn's own folder is unpacked. Metalium's API and its low-level library, which the wheel has too, are
Dojix's to provide, so no include path may find them. Only a list of their names is kept.
"""

import json
import os
import re
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from ...sim.tools import process
from ...sim.tools.cache import cached, checksum, say
from ...sim.tools.errors import ToolError
from . import text
from .text import Vocabulary, vocabulary, without_comments

VERSION = "0.81.1"
SHA256 = "cc6df66162c8b5f5a5eb7347fe687b6095bf57bd64f9ba1be3d9b7f42e01d64f"
# Nothing in it is run, so every host takes the same file.
_TAGS = ("--python-version=3.12", "--implementation=cp", "--abi=cp312", "--platform=manylinux_2_34_x86_64")
_SOURCES = "ttnn/ttnn/cpp/"
_METALIUM_HEADER = re.compile(r"ttnn/tt_metal/(?!.*tests/).*\.(h|hpp|inl)")
_VOCABULARY = "metalium.json"


@dataclass(frozen=True)
class Tree:
    """`root` stands for the top of Tenstorrent's repository."""

    root: Path

    @property
    def library(self) -> Path:
        """It holds `operations`, and the `kernel` and `kernel_lib` that they share."""
        return self.root / "ttnn/cpp/ttnn"

    @property
    def operations(self) -> Path:
        return self.library / "operations"

    @property
    def include_dirs(self) -> tuple[Path, ...]:
        """Kernels spell a helper's path from any of these."""
        return (self.root, self.root / "ttnn", self.root / "ttnn/cpp")

    @cached_property
    def metalium(self) -> Vocabulary:
        """The names in Metalium's own headers, for any chip."""
        return Vocabulary(*map(frozenset, json.loads((self.root / _VOCABULARY).read_bytes())))


def _download(folder: Path) -> Path:
    say(f"Downloading ttnn {VERSION} (100 MB) with pip")
    pip = (sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check", "--no-input")
    command = (*pip, "--no-deps", "--only-binary=:all:", *_TAGS, "--dest", folder, f"ttnn=={VERSION}")
    lines: list[str] = []
    if process.run(command, cwd=None, env=os.environ, on_line=lines.append):
        raise ToolError(f"pip could not download ttnn {VERSION}:\n{''.join(lines[-5:]).rstrip()}")
    (wheel,) = folder.glob("*.whl")
    if (digest := checksum(wheel)) != SHA256:
        raise ToolError(f"{wheel.name} from pip's index has the SHA-256 {digest}, and not {SHA256}")
    return wheel


def _unpack(folder: Path) -> None:
    with TemporaryDirectory(prefix="dojix-") as scratch, ZipFile(_download(Path(scratch))) as wheel:
        wheel.extractall(folder, [name for name in wheel.namelist() if name.startswith(_SOURCES)])
        headers = {
            PurePath(name): without_comments(wheel.read(name).decode())
            for name in filter(_METALIUM_HEADER.fullmatch, wheel.namelist())
        }
    names = [sorted(each) for each in vocabulary(headers)]
    (folder / "ttnn" / _VOCABULARY).write_text(json.dumps(names), encoding="utf-8")


def fetch() -> Tree:
    """Downloads it the first time. Each call checks every file against what was unpacked."""
    inputs = (SHA256, _SOURCES, _METALIUM_HEADER, checksum(Path(text.__file__)))
    return Tree(cached("ttnn", inputs, "ttnn", _unpack))
