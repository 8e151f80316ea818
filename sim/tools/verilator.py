"""Builds emitted Verilog with Verilator, once for each content."""

import os
import shutil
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
# Where Verilator makes lookup tables, each instance of a module can end up with its own copy of the code.
_QUICK_OPTIONS = ("-fno-table", "--no-decoration", "--output-split", "0")
_HEADER = "runtime.h"
_INCLUDES = "".join(f'#include "verilated{part}.h"\n' for part in ("", "_dpi", "_syms", "_vpi"))
# GCC need not collect its garbage below about 1 GB, and that is a tenth of its time.
_QUICK_FLAGS = "-Og --param=ggc-min-heapsize=1000000"
_RUNTIME_RULES = f"""\
include Vtop.mk
{_HEADER}.gch: {_HEADER}
\t$(CXX) $(OPT_FAST) $(CXXFLAGS) $(CPPFLAGS) -x c++-header $< -o $@
objects: $(VK_GLOBAL_OBJS)
"""


def _make(folder: Path, *arguments: str) -> None:
    # OBJCACHE is for ccache, which would only ever miss.
    VERILATOR.run("make", f"-j{len(os.sched_getaffinity(0))}", "OBJCACHE=", *arguments, cwd=folder)


def _remove(folder: Path, *patterns: str) -> None:
    for pattern in patterns:
        for intermediate in folder.glob(pattern):
            intermediate.unlink()


def _runtime(verilated: Path, options: Sequence[str], *, optimise: bool) -> Path:
    """A folder of what all models with these `options` share, made by the rules of the one in `verilated`.

    It has the objects of Verilator's library and, unless it is to `optimise`, its headers precompiled.
    """
    targets = ["objects", *([] if optimise else [f"{_HEADER}.gch", f"OPT_FAST={_QUICK_FLAGS}"])]

    def compile_in(folder: Path) -> None:
        for makefile in verilated.glob("Vtop*.mk"):
            shutil.copy(makefile, folder)
        (folder / "Makefile").write_text(_RUNTIME_RULES, encoding="utf-8")
        (folder / _HEADER).write_text(_INCLUDES, encoding="utf-8")
        say("Building Verilator's library")
        _make(folder, *targets)
        _remove(folder, "*.d", "Vtop*")

    inputs = (version(VERILATOR), VERILATOR.prefix(), options, targets, _RUNTIME_RULES, _INCLUDES)
    return cached("runtimes", inputs, _HEADER, compile_in).parent


def build(top: str, files: Mapping[str, str | bytes], options: Sequence[str], *, optimise: bool) -> Path:
    """Compiles `top`, as the class `Vtop`, with the C++ among `files`, and returns what was linked.

    Unless it is to `optimise`, the model and that C++ are one file at `-Og`, which takes a fraction of the
    work. That compiles little slower than `-O0`, and runs about three times as fast, as it inlines
    Verilator's accessors.
    """
    options = [*OPTIONS, *(() if optimise else _QUICK_OPTIONS), *options]
    if prefix := VERILATOR.prefix():
        options += ["-CFLAGS", f"-I{prefix}/include", "-LDFLAGS", f"-L{prefix}/lib -Wl,-rpath,{prefix}/lib"]
    sources = [name for name in files if name.endswith((".vlt", ".v", ".cpp"))]
    own = " ".join(name.removesuffix(".cpp") for name in sources if name.endswith(".cpp"))
    one_file = [
        "VM_PARALLEL_BUILDS=0",
        "VK_USER_OBJS=Vtop__ALL.o",  # From its archive, a shared library would take nothing.
        f"VM_SLOW=$(VM_CLASSES_SLOW) $(VM_SUPPORT_SLOW) {own}",
    ]
    settings = (
        ["OPT_FAST=-O2"]
        if optimise
        else [f"OPT_FAST={_QUICK_FLAGS} -include $(RUNTIME)/{_HEADER}", *one_file]
    )

    def compile_in(folder: Path) -> None:
        for name, content in files.items():
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        say(f"Building {top} with Verilator")
        VERILATOR.run("verilator", "--top-module", top, *options, *sources, cwd=folder)
        runtime = _runtime(folder, options, optimise=optimise)
        for shared in runtime.glob("*.o"):  # The copies are new, so make takes them to be up to date.
            shutil.copyfile(shared, folder / shared.name)
        _make(folder, "-f", "Vtop.mk", f"RUNTIME={runtime}", *settings)
        _remove(folder, "*.o", "*.d", "Vtop*")

    return cached("builds", (version(VERILATOR), top, files, options, settings), "model", compile_in)
