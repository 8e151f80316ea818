"""Compile a program and run it on the D1's scalar core."""

import argparse
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import cast

from ..hw.config import ScalarConfig
from ..sim.compiler import LEVELS, Options
from ..sim.d1 import scalar
from ..sim.d1.build import build
from ..sim.d1.trace import Tracer
from ..sim.engine.cache import say
from ..sim.engine.native import Trace
from ..sim.errors import UsageError
from . import options

BLOCK = "d1_scalar"
WAVE_CYCLES, MOST_WAVE_CYCLES = 2_000, 100_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="PROGRAM", help=".c, .cpp and .S files, or one ELF file")
    add("--threads", type=int, default=1, metavar="N", help="how many threads run main; default: 1")
    add("--max-cycles", type=int, default=scalar.DEFAULT_MAX_CYCLES, metavar="N", help="default: %(default)s")
    add("--stack", type=int, metavar="BYTES", help="for each thread")
    add("-I", dest="includes", action="append", default=[], type=Path, metavar="DIR", help="look for headers")
    add("-D", dest="defines", action="append", default=[], metavar="NAME[=VALUE]", help="define a macro")
    add("-O", dest="level", choices=LEVELS, default="2", help="optimisation level; default: 2")
    add("--save-elf", type=Path, metavar="FILE", help="keep the linked program")
    add("--trace", action="store_true", help="list retired instructions on stderr")
    add("--waves", action="store_true", help="write a trace and a GTKWave save file")
    add("--window", type=_window, metavar="START:STOP", help=f"cycles for --waves; default: 0:{WAVE_CYCLES}")
    options.add_parameters(parser)
    options.add_output(parser, Path("build/run"))


def _window(text: str) -> range:
    start, _, stop = text.partition(":")
    if not (start.isdecimal() and stop.isdecimal() and int(start) < int(stop) <= scalar.MOST_CYCLES):
        raise argparse.ArgumentTypeError(f"must be START:STOP, with START below STOP, not {text!r}")
    if int(stop) - int(start) > MOST_WAVE_CYCLES:
        raise argparse.ArgumentTypeError(f"may span {MOST_WAVE_CYCLES} cycles at most")
    return range(int(start), int(stop))


def _show_output(printed: bytes) -> None:
    sys.stdout.buffer.write(printed)
    sys.stdout.buffer.flush()


def _show_trace(lines: Iterable[str]) -> None:
    sys.stderr.write("".join(f"{line}\n" for line in lines))


def run(arguments: argparse.Namespace) -> int:
    config = cast(ScalarConfig, options.configs(arguments, [BLOCK])[BLOCK])
    scalar.check_limit(arguments.max_cycles)
    if arguments.window and not arguments.waves:
        raise UsageError("--window needs --waves")
    choices = Options(arguments.level, arguments.includes, arguments.defines)
    program = build(arguments.files, config, choices, threads=arguments.threads, stack=arguments.stack)
    if arguments.save_elf:
        if arguments.save_elf.resolve() in [file.resolve() for file in arguments.files]:
            raise UsageError(f"--save-elf would overwrite {arguments.save_elf}")
        arguments.save_elf.write_bytes(program.content)

    tracer, window = Tracer(program), arguments.window or range(WAVE_CYCLES)
    trace = (lambda *beats: _show_trace(tracer.feed(*beats))) if arguments.trace else None
    waves = Trace([scalar.NODE], arguments.output, window.stop, window.start) if arguments.waves else None
    outcome = scalar.run(
        program,
        config,
        threads=arguments.threads,
        max_cycles=arguments.max_cycles,
        watchers=scalar.Watchers(_show_output, trace),
        waves=waves,
    )
    _show_trace(tracer.finish())
    if outcome.output[-1:] not in (b"", b"\n") and sys.stdout.isatty():
        say("")
    if outcome.failure:
        say(f"dojix: {outcome.failure}")
    if waves and window.start >= outcome.end:
        say(f"No waves: the run ended before cycle {window.start}")
    elif waves:
        save_file = shlex.quote(str(waves.folder / f"node_{scalar.NODE}.gtkw"))
        say(f"Waves of cycles {window.start}:{min(window.stop, outcome.end)}: gtkwave {save_file}")
    say(f"{outcome.cycles} cycles, {outcome.retired} instructions, IPC {outcome.ipc:.2f}")
    return outcome.status
