"""Build a Metalium host program in C++, and run it on a grid of Tensix cores."""

import argparse
import os
import re
import shlex
import signal
import socket
import sys
from functools import partial
from pathlib import Path
from typing import NoReturn, cast

from ...hw.config import PRESETS, TensixGridConfig
from ...sim import settings
from ...sim.catalogue import BLOCKS
from ...sim.metal import Device, Waves
from ...sim.metal.host.build import build
from ...sim.metal.host.connection import serve
from ...sim.metal.host.kernel_files import KernelFiles
from ...sim.metal.host.launcher import Launcher
from ...sim.metal.host.package import cmake_prefix, package
from ...sim.metal.host.running import run_host
from ...sim.metal.host.session import Session
from ...sim.metal.runtime.execute import DEFAULT_MAX_CYCLES, DEFAULT_WATCHDOG, as_tolerance
from ...sim.metal.runtime.waves import DEFAULT_WINDOW, MAX_CORES
from ...sim.programs.compiler import plain_path
from ...sim.programs.elf import MAGIC
from ...sim.runtime.arguments import MOST_CYCLES, as_integer, check_limit
from ...sim.runtime.timeline import check_path
from ...sim.tools import outputs
from ...sim.tools.cache import say
from ...sim.tools.errors import UsageError
from .. import options

DEFAULT_GRID = {"columns": 8, "rows": 8, "dram_banks": 8}
"""Host programs are written for a card, and name cores all over its grid. Idle cores cost little."""
OPTIONS_VARIABLE = "DOJIX_METAL_OPTIONS"
_is_elf = outputs.header(MAGIC)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s HOST.cpp... [options] [-- ARGUMENTS]\n       %(prog)s --cmake-prefix"
    add = parser.add_argument
    add("files", nargs="*", type=Path, metavar="HOST", help="C++ files, or one executable that CMake built")
    add("--cmake-prefix", action="store_true", help="print the folder for CMAKE_PREFIX_PATH, and run nothing")
    add("--serve", action="store_true", help=argparse.SUPPRESS)
    options.add_compiler_flags(parser)
    _add_run_options(parser)


def _add_run_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    folders = partial(add, dest="includes", action="append", default=[], type=Path, metavar="DIR")
    folders("-I", help="look here for headers and kernels")
    add("--grid", type=_grid, metavar="WxH", help="columns and rows of cores; default: 8x8, or the preset's")
    add("--release", choices=("0.81", "0.67"), default="0.81", help="of the kernels; default: %(default)s")
    add("--strict", action="store_true", help="make the checks' warnings faults")
    add("--tolerate", action="append", default=[], metavar="CAUSE", help="only warn of this fault, or of all")
    add("--jitter", type=options.seed, metavar="SEED", help="vary latencies and starting times")
    add("--max-cycles", type=int, default=DEFAULT_MAX_CYCLES, metavar="N", help="default: %(default)s")
    add(
        "--watchdog", type=int, default=DEFAULT_WATCHDOG, metavar="N", help="0 for none; default: %(default)s"
    )
    add("--timeline", type=Path, metavar="FILE", help="write calls, units and buffers for Perfetto")
    add("--waves", action="store_true", help="write traces and GTKWave save files")
    add(
        "--window",
        type=options.window,
        metavar="START:STOP",
        help=f"for --waves; default: 0:{DEFAULT_WINDOW}",
    )
    add(
        "--core", action="append", type=options.place, metavar="X,Y", help="for --waves; default: all at work"
    )
    options.add_parameters(parser)
    options.add_output(parser, Path("build/metal"))


def _grid(text: str) -> dict[str, int]:
    if not (sides := re.fullmatch(r"([0-9]{1,9})[xX×]([0-9]{1,9})", text)):
        raise argparse.ArgumentTypeError(f"must be WxH, such as 4x2, not {text!r}")
    return {"columns": int(sides[1]), "rows": int(sides[2])}


class _VariableParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{OPTIONS_VARIABLE}: {message}")


def _options_from_variable() -> argparse.Namespace:
    parser = _VariableParser(add_help=False)
    _add_run_options(parser)
    try:
        words = shlex.split(os.environ.get(OPTIONS_VARIABLE, ""))
    except ValueError as error:
        parser.error(str(error).lower())
    return parser.parse_args(options.spread_settings(words))


def _config(arguments: argparse.Namespace) -> TensixGridConfig:
    def as_settings(sides: dict[str, int]) -> list[settings.Setting]:
        return [settings.Setting("tensix_grid", key, value) for key, value in sides.items()]

    preset, given = settings.read(arguments.preset, arguments.config, arguments.set)
    presets_own = PRESETS[preset].get(TensixGridConfig, {})
    defaults = {key: value for key, value in DEFAULT_GRID.items() if key not in presets_own}
    chosen = [*as_settings(defaults), *given, *as_settings(arguments.grid or {})]
    return cast(TensixGridConfig, settings.apply([BLOCKS["tensix_grid"]], preset, chosen)["tensix_grid"])


def _waves(arguments: argparse.Namespace, config: TensixGridConfig) -> Waves | None:
    if not arguments.waves:
        if arguments.window or arguments.core:
            raise UsageError("--window and --core need --waves")
        return None
    if len(set(arguments.core or ())) > MAX_CORES:
        raise UsageError(f"--waves takes {MAX_CORES} cores at most")
    for x, y in arguments.core or ():
        if x >= config.columns or y >= config.rows:
            raise UsageError(f"--core {x},{y} is outside the grid of {config.columns}x{config.rows}")
    window = arguments.window or range(DEFAULT_WINDOW)
    return Waves(arguments.output, arguments.core, start=window.start, stop=window.stop)


def _session(arguments: argparse.Namespace) -> Session:
    """Refuses a wrong option now, and not once the host has been built and has got to its first launch."""
    config = _config(arguments)
    check_limit(arguments.max_cycles)
    if arguments.timeline:
        check_path(arguments.timeline)
    if missing := [folder for folder in arguments.includes if not folder.is_dir()]:
        raise UsageError(f"-I {missing[0]}: no such folder")
    choices = {
        "strict": arguments.strict,
        "tolerate": as_tolerance([name for names in arguments.tolerate for name in names.split(",")]),
        "jitter": arguments.jitter,
        "max_cycles": arguments.max_cycles,
        "watchdog": as_integer("--watchdog", arguments.watchdog, 0, MOST_CYCLES) or None,
    }
    return Session(
        partial(Device, config=config, release=arguments.release),
        KernelFiles(arguments.includes),
        Launcher(choices, arguments.timeline, _waves(arguments, config)),
    )


def _executable(arguments: argparse.Namespace) -> Path:
    first, *others = arguments.files
    if first.is_file() and _is_elf(first) and not others:
        if arguments.flags:
            say(f"{first} is built already, so the compiler's flags change nothing")
        return first
    includes = [f"-I{plain_path(folder)}" for folder in arguments.includes]
    return build(arguments.files, [*includes, *arguments.flags], package(__name__))


def _exit_status(status: int, executable: Path) -> int:
    """As a shell gives it."""
    if status == -signal.SIGINT:
        raise KeyboardInterrupt
    if status < 0 and status != -signal.SIGPIPE:
        say(f"dojix: the host program died: {signal.strsignal(-status)}")
    if -status in (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL):
        say(f"To debug it: gdb {shlex.quote(str(executable))}")
    return status if status >= 0 else 128 - status


def run(arguments: argparse.Namespace) -> int:
    if arguments.serve:
        with socket.fromfd(sys.stdin.fileno(), socket.AF_UNIX, socket.SOCK_STREAM) as host:
            serve(host, _session(_options_from_variable()))
        return 0
    if arguments.cmake_prefix == bool(arguments.files):
        raise UsageError("give a host program, or else --cmake-prefix (see dojix metal --help)")
    if arguments.cmake_prefix:
        print(cmake_prefix(package(__name__)))
        return 0
    session = _session(arguments)
    executable = _executable(arguments)
    name = executable if executable == arguments.files[0] else arguments.files[0].with_suffix("")
    try:
        status = run_host(executable, [str(name), *arguments.program_arguments], session)
    finally:
        session.close()
    return _exit_status(status, executable)
