"""Builds emitted Verilog with Verilator, once for each content."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from .cache import cached, say
from .toolchain import VERILATOR, version

OPTIONS = (
    *("--cc", "--exe", "--prefix", "Vtop", "-o", "model", "-Mdir", ".", "--timescale", "1ns/1ps"),
    *("-Wno-lint", "-Wno-style", "-fno-inline", "-fno-dfg"),
    # The compiler's time grows much faster than a function's length, and wide values unrolled make them long.
    *("--output-split-cfuncs", "500", "--expand-limit", "4"),
)
TRACE_OPTIONS = ("--trace-fst", "--trace-depth", "2", "--trace-max-width", "65536")
COVERAGE_OPTIONS = ("--coverage-line", "--coverage-toggle", "--coverage-max-width", "65536")


def build(top: str, files: Mapping[str, str | bytes], options: Sequence[str], *, optimise: bool) -> Path:
    """Compiles `top`, as the class `Vtop`, with the C++ among `files`, and returns what was linked.

    Unless it is to `optimise`, the model is one file at `-Og`, which takes a fraction of the work. That
    compiles no slower than `-O0`, and runs about three times as fast, as it inlines Verilator's accessors.
    """
    prefix = VERILATOR.prefix()
    command = ["verilator", "--top-module", top, *OPTIONS, *options]
    command += [name for name in files if name.endswith((".vlt", ".v", ".cpp"))]
    make = [
        "make",
        "-f",
        "Vtop.mk",
        *(["OPT_FAST=-O2"] if optimise else ["OPT_FAST=-Og", "VM_PARALLEL_BUILDS=0"]),
    ]
    if prefix:
        command += ["-CFLAGS", f"-I{prefix}/include", "-LDFLAGS", f"-L{prefix}/lib -Wl,-rpath,{prefix}/lib"]
        make.append("OBJCACHE=ccache")

    def compile_in(folder: Path) -> None:
        for name, content in files.items():
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        say(f"Building {top} with Verilator")
        VERILATOR.run(*command, cwd=folder)
        VERILATOR.run(*make, f"-j{len(os.sched_getaffinity(0))}", cwd=folder)
        for pattern in ("*.o", "*.d", "Vtop*"):
            for intermediate in folder.glob(pattern):
                intermediate.unlink()

    return cached("builds", (version(VERILATOR), files, command, make), "model", compile_in)
