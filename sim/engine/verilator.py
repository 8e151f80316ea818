"""Builds emitted Verilog with Verilator, once for each content."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from .cache import cached, say
from .emit import CLOCK, RESET, Design
from .toolchain import VERILATOR, version

MANY_INSTANCES = 3
OPTIONS = (
    *("--cc", "--exe", "--prefix", "Vtop", "-o", "model", "-Mdir", ".", "--timescale", "1ns/1ps"),
    *("-Wno-lint", "-Wno-style", "-fno-inline", "-fno-dfg"),
    # The compiler's time grows much faster than a function's length, and wide values unrolled make them long.
    *("--output-split-cfuncs", "500", "--expand-limit", "4"),
)
TRACE_OPTIONS = ("--trace-fst", "--trace-depth", "2", "--trace-max-width", "65536")


def _visibility(design: Design, *, ports: bool) -> str:
    """Makes macros' memories visible by name, and the top's ports if asked. Exposing all would be slower."""
    top = design.top
    names = [("rw", module.name, memory) for module in design.modules.values() for memory in module.memories]
    # Verilator compiles a module once for all its instances only if it may not optimise through the ports.
    counts = Counter(module.name for module in design.instances.values())
    for module in design.modules.values():
        if counts[module.name] >= MANY_INSTANCES:
            names += [("rd", module.name, port.name) for port in module.ports if port not in (CLOCK, RESET)]
    if ports:
        names += [("rd" if port.output else "rw", top.name, port.name) for port in (*top.ports, *top.probes)]
    lines = [f'public_flat_{access} -module "{module}" -var "{name}"' for access, module, name in names]
    return "\n".join(["`verilator_config", *lines, ""])


def build(
    design: Design, sources: Mapping[str, str | bytes], options: Sequence[str], *, optimise: bool
) -> Path:
    """Compiles `design`, as the class `Vtop`, with the C++ among `sources`, and returns what was linked.

    Unless it is to `optimise`, the model is one unoptimised file, which takes a fraction of the work.
    """
    files = {"visible.vlt": _visibility(design, ports="--vpi" in options), **design.files, **sources}
    prefix = VERILATOR.prefix()
    command = ["verilator", "--top-module", design.top.name, *OPTIONS, *options]
    command += [name for name in files if name.endswith((".vlt", ".v", ".cpp"))]
    make = [
        "make",
        "-f",
        "Vtop.mk",
        *(["OPT_FAST=-O2"] if optimise else ["OPT_FAST=-O0", "VM_PARALLEL_BUILDS=0"]),
    ]
    if prefix:
        command += ["-CFLAGS", f"-I{prefix}/include", "-LDFLAGS", f"-L{prefix}/lib -Wl,-rpath,{prefix}/lib"]
        make.append("OBJCACHE=ccache")

    def compile_in(folder: Path) -> None:
        for name, content in files.items():
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        say(f"Building {design.top.name} with Verilator")
        VERILATOR.run(*command, cwd=folder)
        VERILATOR.run(*make, f"-j{len(os.sched_getaffinity(0))}", cwd=folder)
        for pattern in ("*.o", "*.d", "Vtop*"):
            for intermediate in folder.glob(pattern):
                intermediate.unlink()

    return cached("builds", (version(VERILATOR), files, command, make), "model", compile_in)
