"""Compiles and links a host program with GCC, through the user's cache."""

import re
import sys
from collections.abc import Sequence
from functools import partial
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from ...programs.compiler import CXX_SUFFIXES, CompileError, plain_path
from ...tools import process
from ...tools.cache import cached, say, source_digest
from ...tools.errors import UsageError
from ...tools.toolchain import VERILATOR
from .package import API_HEADER, Package

_FLAGS = ("-std=gnu++20", "-O2", "-g1", "-pthread", "-Wno-narrowing", "-fmax-errors=5")
"""Host programs put 64-bit addresses into lists of 32-bit arguments, which narrows them."""
_LIBRARY_FLAGS = ("-O0", "-g0")
"""It only passes messages on, so optimising it would cost more time than it saves."""
_SETTING = re.compile(rb"(?ms)^[ \t]*#[ \t]*(define|undef)\b.*^[ \t]*#[ \t]*include\b")
"""A macro before an include may configure that header, which must then not be read ahead of it."""


def _gcc(*arguments: str | Path) -> str:
    """The one that the engine needs anyway. It runs in the current folder, where the user's paths start."""
    lines: list[str] = []
    if process.run(["g++", *arguments], cwd=None, env=VERILATOR.environment("g++"), on_line=lines.append):
        raise CompileError(f"the host program does not build:\n{''.join(lines).rstrip()}")
    return "".join(lines)


class _Builder:
    def __init__(self, package: Package) -> None:
        self._flags = [*_FLAGS, *(flag for folder in package.includes for flag in ("-isystem", str(folder)))]
        self._inputs = (_gcc("--version"), self._flags, source_digest("sw/metal/host"))

    def library_object(self, source: Path) -> Path:
        def make(folder: Path) -> None:
            say(f"Compiling {source.name} for host programs (first use only)")
            _gcc(*self._flags, *_LIBRARY_FLAGS, "-c", source, "-o", folder / "part.o")

        return cached("runtimes", (self._inputs, source), "part.o", make)

    def _precompiled_api(self) -> Path:
        """A header to `-include`. GCC reads the text if the user's flags do not suit the compiled form."""

        def make(folder: Path) -> None:
            (folder / "api.hpp").write_text(f"#include <{API_HEADER}>\n", encoding="utf-8")
            _gcc(*self._flags, "-x", "c++-header", folder / "api.hpp", "-o", folder / "api.hpp.gch")

        return cached("runtimes", self._inputs, "api.hpp", make)

    def user_object(self, source: Path, user_flags: Sequence[str]) -> Path:
        """Kept by the text of the source and of all that it includes."""
        flags = [*self._flags, *user_flags, plain_path(source)]
        with TemporaryDirectory(prefix="dojix-") as scratch:
            (path := Path(scratch) / "expanded").touch()
            _gcc(*flags, "-w", "-E", "-fno-working-directory", "-o", path)
            expanded = path.read_bytes()

        def make(folder: Path) -> None:
            say(f"Compiling {source}")
            is_safe = f"/{API_HEADER}".encode() in expanded and not _SETTING.search(source.read_bytes())
            first = ["-include", self._precompiled_api()] if is_safe else []
            sys.stderr.write(_gcc(*first, *flags, "-c", "-o", folder / "host.o"))

        return cached("objects", (self._inputs, flags, sha256(expanded).digest()), "host.o", make)


def build(sources: Sequence[Path], flags: Sequence[str], package: Package) -> Path:
    """The executable. `flags` go to the compiler, and to the linker too."""
    for source in sources:
        if not source.is_file():
            raise UsageError(f"{source}: no such file")
        if source.suffix not in CXX_SUFFIXES:
            raise UsageError(
                f"{source}: a host program is {', '.join(CXX_SUFFIXES)} files, or one executable"
            )
    builder = _Builder(package)
    jobs = [partial(builder.user_object, source, flags) for source in sources]
    jobs += [partial(builder.library_object, source) for source in package.sources]
    objects = list(process.in_parallel(lambda job: job(), jobs))

    # The fetched GCC's libraries are newer than the system's, so they must win over LD_LIBRARY_PATH too.
    prefix = VERILATOR.prefix()
    linking = [*flags, *([f"-Wl,--disable-new-dtags,-rpath,{prefix / 'lib'}"] if prefix else [])]

    def link(folder: Path) -> None:
        sys.stderr.write(_gcc(*_FLAGS, *objects, *linking, "-o", folder / "host"))

    return cached("objects", (objects, linking), "host", link)
