"""Reads a user's Liberty files once, into the forms that Yosys, ABC and OpenSTA each want."""

import gzip
import json
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from ...tools.cache import cached, checksum, say
from ...tools.errors import ToolError, UsageError
from ...tools.toolchain import YOSYS, version

_GZIP_MAGIC = b"\x1f\x8b"
_TABLES = ("pin/timing", "pin/internal_power", "leakage_power")
"""Nearly all of a Liberty file. Yosys needs none of them, and would parse them again for every module."""
DRIVEN_PINS = 4
"""While a module is mapped, each of its outputs is taken to drive this many inputs of the smallest buffer."""


@dataclass(frozen=True)
class LibraryCell:
    area: float
    outputs: frozenset[str]


@dataclass(frozen=True)
class Library:
    """A set of standard cells."""

    folder: Path
    """In the cache. Its name stands for the files' contents."""
    files: int
    cells: Mapping[str, LibraryCell]
    dont_use: tuple[str, ...]
    """The cells that nothing may be mapped to."""

    @property
    def liberty_files(self) -> list[Path]:
        return [self.folder / f"{number}.lib" for number in range(self.files)]

    @property
    def yosys_options(self) -> str:
        """For `dfflibmap` and `clockgate`."""
        files = [f'-liberty "{path.with_suffix(".brief")}"' for path in self.liberty_files]
        return " ".join([*files, *(f"-dont_use {cell}" for cell in self.dont_use)])

    @property
    def abc_library(self) -> Path:
        """The combinational cells, in ABC's binary format."""
        return self.folder / "cells.scl"

    @property
    def abc_constraints(self) -> Path:
        """What drives a module's inputs, and what its outputs drive."""
        return self.folder / "constraints"


def _plain_text(path: Path) -> bytes:
    try:
        content = path.read_bytes()
        content = gzip.decompress(content) if content.startswith(_GZIP_MAGIC) else content
    except (OSError, EOFError, zlib.error) as error:
        raise UsageError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    if not re.search(rb"\blibrary\s*\(", content):
        raise UsageError(f"{path} is not a Liberty file: it has no `library (…)` group")
    return content.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")


def _describe_cells(folder: Path, number: int, path: Path) -> dict[str, dict]:
    """Copies one file into `folder`, whole and without its tables. Returns Yosys's JSON of its cells."""
    (folder / f"{number}.lib").write_bytes(_plain_text(path))
    try:
        brief = YOSYS.run("yosys-filterlib", "rules", f"{number}.lib", cwd=folder)
        (folder / f"{number}.brief").write_text(brief, encoding="utf-8")
        script = f"read_liberty -lib -ignore_miss_func {number}.brief; write_json {number}.json"
        YOSYS.run("yosys", "-q", "-q", "-p", script, cwd=folder)
    except ToolError as error:
        raise UsageError(f"cannot read {path} as Liberty: {str(error).splitlines()[-1]}") from None
    return json.loads((folder / f"{number}.json").read_bytes())["modules"]


def _functions(liberty: Path) -> int:
    """How many different logic functions its cells have."""
    return len(set(re.findall(r"\bfunction *: *(.*)", liberty.read_text(encoding="utf-8"))))


def _prepare_abc(folder: Path, files: int, cells: Mapping[str, LibraryCell], dont_use: Sequence[str]) -> str:
    """Writes ABC's library, and returns the name of its smallest buffer."""
    excluded = "".join(f"-X {cell} " for cell in dont_use)
    # ABC drops the first file if it has few kinds of gate, as one of flip-flops or of buffers does.
    first, *others = sorted(range(files), key=lambda number: -_functions(folder / f"{number}.brief"))
    reads = [f"read_lib {excluded}{first}.lib", *(f"read_lib -m {excluded}{each}.lib" for each in others)]
    script = [*reads, "write_scl cells.scl", "write_library cells.genlib"]
    (folder / "script.abc").write_text("\n".join(script) + "\n", encoding="utf-8")
    YOSYS.run("yosys-abc", "-s", "-f", "script.abc", cwd=folder)
    genlib = folder / "cells.genlib"
    gates = genlib.read_text(encoding="utf-8") if genlib.exists() else ""
    buffers, inverters = (
        [name for name in re.findall(rf"(?m)^GATE (\S+) +\S+ +\w+={function};", gates) if name in cells]
        for function in (r"\(?\w+\)?", r"\(?!\w+\)?")
    )
    for kind, found in (("buffer", buffers), ("inverter", inverters)):
        if not found:
            raise UsageError(f"the Liberty files have no {kind}: give every file of the library")
    return min(buffers, key=lambda name: cells[name].area)


def _load(folder: Path, files: int) -> Library:
    found = json.loads((folder / "library.json").read_bytes())
    cells = {name: LibraryCell(area, frozenset(outputs)) for name, (area, outputs) in found["cells"].items()}
    return Library(folder, files, cells, tuple(found["dont_use"]))


def read(paths: Sequence[Path], dont_use: Sequence[str] = ()) -> Library:
    """The cells of `paths`, which are plain or gzipped. `dont_use` has shell patterns of cells' names."""
    for path in paths:
        if not path.is_file():
            raise UsageError(f"there is no Liberty file {path}")
    by_content = dict(sorted((checksum(path), path) for path in paths))

    def make(folder: Path) -> None:
        say(f"Reading {', '.join(map(str, by_content.values()))}")
        (folder / "rules").write_text(
            "".join(f"-/library/cell/{each}\n" for each in _TABLES), encoding="utf-8"
        )
        described: dict[str, dict] = {}
        for number, path in enumerate(by_content.values()):
            added = _describe_cells(folder, number, path)
            if twice := sorted(added.keys() & described.keys()):
                raise UsageError(f"{path} defines {twice[0]} again: give the files of one corner only")
            described |= added
        for pattern in dont_use:
            if not any(fnmatchcase(name, pattern) for name in described):
                raise UsageError(f"--dont-use {pattern!r} matches no cell")
        excluded = [name for name in described if any(fnmatchcase(name, each) for each in dont_use)]
        cells = {
            name: LibraryCell(
                float(cell["attributes"].get("area", 0)),
                frozenset(pin for pin, port in cell["ports"].items() if port["direction"] == "output"),
            )
            for name, cell in described.items()
        }
        buffer = _prepare_abc(folder, len(by_content), cells, excluded)
        pins = described[buffer]["netnames"].values()
        load = DRIVEN_PINS * max(float(pin["attributes"].get("capacitance", 0)) for pin in pins)
        constraints = f"set_driving_cell {buffer}\nset_load {load * _femtofarads(folder):g}\n"
        (folder / "constraints").write_text(constraints, encoding="utf-8")
        summary = {name: (cell.area, sorted(cell.outputs)) for name, cell in cells.items()}
        (folder / "library.json").write_text(
            json.dumps({"cells": summary, "dont_use": excluded}), encoding="utf-8"
        )

    inputs = (version(YOSYS), list(by_content), sorted(dont_use), DRIVEN_PINS)
    return _load(cached("synthesis", inputs, "library.json", make).parent, len(by_content))


def _femtofarads(folder: Path) -> float:
    """The library's unit of capacitance, in ABC's."""
    text = (folder / "0.brief").read_text(encoding="utf-8")
    unit = re.search(r'capacitive_load_unit\s*\(\s*"?([\d.]+)"?\s*,\s*"?([pf])f', text, re.IGNORECASE)
    size, prefix = unit.groups() if unit else (1, "p")
    return float(size) * (1000 if prefix.lower() == "p" else 1)
