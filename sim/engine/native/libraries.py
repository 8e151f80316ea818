"""Compiles the engine's core and the models, and declares their C interfaces."""

import ctypes
from ctypes import c_bool, c_char_p, c_int, c_uint64, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

from ...tools import verilator
from ...tools.cache import cached
from ...tools.toolchain import VERILATOR, version
from ...verilog.emit import Design
from ...verilog.visibility import verilator_files
from ..streamline import Program
from .compiler import compiled

SOURCES = Path(__file__).parent / "cpp"
OUT_OF_MEMORY = "the simulation does not fit in this machine's memory"
# VL_TIME_CONTEXT stops a model from taking its time from another simulator in the same process.
COMPILE = ("-fPIC", "-fvisibility=hidden", "-DVL_TIME_CONTEXT")
# Each library keeps a C++ runtime to itself: Python may have loaded an older one already.
LINK = ("-shared", "-static-libstdc++", "-static-libgcc", "-Wl,--exclude-libs,ALL", "-Wl,-Bsymbolic")
STOCK_OPTIONS = ("-O3", "--expand-limit", "256", "--output-split-cfuncs", "20000")
"""They undo the options that other builds have for a quicker compilation."""
_ALLOCATING = {
    *("dojix_create", "dojix_tick", "dojix_trace"),
    *(f"dojix_storage_{name}" for name in ("create", "load", "clear")),
    *(
        f"dojix_engine_{name}"
        for name in ("create", "add", "join", "cross", "attach", "record", "watch", "run")
    ),
}
"""The functions that allocate. They report through errno: see `guarded` in model.h."""


def _check_memory(result: Any, *_: object) -> Any:
    if ctypes.get_errno():
        raise MemoryError(OUT_OF_MEMORY)
    return result


def _sources(*names: str) -> dict[str, str]:
    return {name: (SOURCES / name).read_text(encoding="utf-8") for name in names}


def _load(path: Path, functions: dict[str, tuple[Any, ...]], *, checked: bool = True) -> ctypes.CDLL:
    """Loads a shared library. `functions` gives each one's result type, and then its arguments' types."""
    library = ctypes.CDLL(str(path), use_errno=True)
    for name, (result, *arguments) in functions.items():
        function = getattr(library, name)
        function.restype = result
        function.argtypes = arguments
        if checked and name in _ALLOCATING:
            function.errcheck = _check_memory
    return library


@cache
def core() -> ctypes.CDLL:
    """The scheduler of core.cpp, which is compiled once and serves every design."""
    sources = _sources("core.cpp", "axi_memory.h", "channel.h", "model.h", "storage.h", "team.h")
    command = ["g++", "-std=c++17", "-O2", "-pthread", *COMPILE, *LINK, "core.cpp", "-o", "core.so"]

    def compile_in(folder: Path) -> None:
        for name, text in sources.items():
            (folder / name).write_text(text, encoding="utf-8")
        VERILATOR.run(*command, cwd=folder)

    engine = c_void_p
    storage = c_void_p
    address = c_void_p
    return _load(
        cached("builds", (version(VERILATOR), sources, command), "core.so", compile_in),
        {
            "dojix_engine_create": (engine,),
            "dojix_engine_destroy": (None, engine),
            "dojix_engine_cycle": (c_uint64, engine),
            "dojix_engine_ticks": (c_uint64, engine),
            "dojix_engine_add": (None, engine, *[address] * 4, c_uint64, c_bool, address, c_uint64),
            "dojix_engine_join": (None, engine, c_uint64, c_uint64, c_uint64, address, c_uint64),
            "dojix_engine_cross": (c_uint64, engine, c_uint64, c_bool, c_uint64, address, c_uint64),
            "dojix_engine_export": (c_uint64, engine, c_uint64, c_uint64, address),
            "dojix_engine_import": (None, engine, c_uint64, address, c_uint64),
            "dojix_engine_quiet_from": (c_uint64, engine),
            "dojix_engine_go_back": (None, engine, c_uint64),
            "dojix_engine_attach": (address, engine, c_uint64, address, storage, *[c_uint64] * 4),
            "dojix_axi_traffic": (c_uint64, address),
            "dojix_storage_create": (storage,),
            "dojix_storage_destroy": (None, storage),
            "dojix_storage_begin": (None, storage),
            "dojix_storage_end": (None, storage, c_bool),
            "dojix_storage_load": (None, storage, c_uint64, address, c_uint64),
            "dojix_storage_read": (None, storage, c_uint64, address, c_uint64),
            "dojix_storage_clear": (None, storage, c_uint64, c_uint64),
            "dojix_engine_record": (address, engine, c_uint64, address, c_uint64),
            "dojix_recorded_bytes": (c_uint64, address),
            "dojix_drain": (None, address, address),
            "dojix_engine_watch": (None, engine, c_uint64, address, c_uint64, c_uint64),
            "dojix_engine_wake": (None, engine, c_uint64),
            "dojix_engine_run": (c_bool, engine, c_uint64, c_bool, c_int),
        },
    )


@cache
def streamlined_model(name: str, program: Program) -> ctypes.CDLL:
    """One library serves all of the design's instances."""
    return _load(compiled(name, program), {"dojix_tick": (c_bool, c_void_p, c_uint64)}, checked=False)


@cache
def verilated_model(design: Design, *, traced: bool) -> ctypes.CDLL:
    """The design, Verilated and wrapped by model.cpp. Unless it is `traced`, Verilator does its best."""
    sources = _sources("model.cpp", "model.h")
    sources["ports.h"] = (
        "#define FOR_EACH_PORT(X) " + " ".join(f"X({port.name})" for port in design.top.ports) + "\n"
    )
    options = ["--x-assign", "fast", "--x-initial", "fast", "--output-groups", "4"]
    options += ["-CFLAGS", " ".join(COMPILE), "-LDFLAGS", " ".join(LINK)]
    copy = c_void_p
    functions: dict[str, tuple[Any, ...]] = {
        "dojix_create": (copy,),
        "dojix_destroy": (None, copy),
        "dojix_ports": (None, copy, c_void_p),
        "dojix_memory": (c_void_p, copy, c_char_p, c_char_p),
        "dojix_tick": (c_bool, copy, c_uint64),
    }
    if traced:
        options += verilator.TRACE_OPTIONS
        functions["dojix_trace"] = (c_bool, copy, c_char_p, c_uint64, c_uint64, c_uint64)
    else:
        options += STOCK_OPTIONS
    files = verilator_files(design, ports=False, shares_code=traced) | sources
    return _load(verilator.build(design.top.name, files, options, optimise=not traced), functions)
