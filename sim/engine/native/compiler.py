"""Compiles a streamlined design for this machine's processor, with the Clang and LLD of `ziglang`."""

import os
import re
from functools import cache
from pathlib import Path

from ...programs.compiler import VERSION, ZIG
from ...tools import process
from ...tools.cache import cached, say
from ...tools.errors import ToolError
from ..streamline import Program

_OPTIONS = (
    *("-std=gnu17", "-O2", "-march=native", "-fPIC", "-fvisibility=hidden", "-nostdinc", "-w"),
    *("-fno-strict-aliasing", "-fomit-frame-pointer", "-fno-stack-protector"),
    *("-fno-asynchronous-unwind-tables", "-fbracket-depth=4096"),
)
_SOURCE_BYTES = 400_000
"""About the size of each file, so that a large design has enough of them for every core."""


def _zig(*arguments: str, cwd: Path | None = None) -> str:
    lines: list[str] = []
    if status := process.run([ZIG, *arguments], cwd=cwd, env={}, on_line=lines.append):
        tail = "\n".join(line.rstrip()[:300] for line in lines[:20])
        raise ToolError(f"{arguments[0]} failed with status {status}:\n{tail}")
    return "".join(lines)


@cache
def processor() -> list[str]:
    """What `-march=native` stands for here. It is in the cache's key, as machines may share a cache."""
    command = _zig("clang", "-march=native", "-###", "-c", "-x", "c", os.devnull)
    return sorted(re.findall(r'"-target-(?:cpu|feature)" "(.*?)"', command))


def compiled(name: str, program: Program) -> Path:
    """A shared library, which exports `dojix_tick`."""

    def make(folder: Path) -> None:
        say(f"Compiling {name} for the engine")
        count = 1 + sum(map(len, program.functions)) // _SOURCE_BYTES
        stems = [f"model_{number}" for number in range(count)]
        for number, stem in enumerate(stems):
            text = "\n".join([program.header, *program.functions[number::count], ""])
            (folder / f"{stem}.c").write_text(text, encoding="utf-8")
        list(process.in_parallel(lambda stem: _zig("clang", *_OPTIONS, "-c", f"{stem}.c", cwd=folder), stems))
        _zig("ld.lld", "-shared", "-o", "model.so", *(f"{stem}.o" for stem in stems), cwd=folder)
        for intermediate in folder.glob("model_*"):
            intermediate.unlink()

    inputs = VERSION, processor(), _OPTIONS, program.header, program.functions
    return cached("builds", inputs, "model.so", make)
