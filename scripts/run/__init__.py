"""Compile a program and run it on a D1 node, or on a mesh of them."""

import argparse
import re
import shlex
import sys
import warnings
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from ...sim.d1 import mesh, scalar
from ...sim.d1.build import build
from ...sim.d1.machine.base import DEFAULT_MAX_CYCLES, Watchers
from ...sim.d1.machine.mesh import mesh_places
from ...sim.d1.machine.outcome import Outcome
from ...sim.d1.machine.trace import Tracer
from ...sim.engine.native import Trace
from ...sim.programs.compiler import LEVELS, Options
from ...sim.programs.elf import MAGIC
from ...sim.runtime.arguments import check_limit
from ...sim.runtime.errors import DeviceWarning
from ...sim.runtime.timeline import check_path
from ...sim.tools import outputs
from ...sim.tools.cache import say
from ...sim.tools.errors import UsageError
from .. import options
from . import hardware

WAVE_CYCLES = 2_000
MOST_WAVE_NODES = 16
_is_elf = outputs.header(MAGIC)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="PROGRAM", help=".c, .cpp and .S files, or one ELF file")
    add("--mesh", type=options.mesh, metavar="WxH", help="run main on every node of W columns and H rows")
    add("--threads", type=int, default=1, metavar="N", help="how many threads run main; default: 1")
    add("--max-cycles", type=int, default=DEFAULT_MAX_CYCLES, metavar="N", help="default: %(default)s")
    add("--stack", type=options.size, metavar="BYTES", help="for each thread, such as 4096 or 64k")
    add("-I", dest="includes", action="append", default=[], type=Path, metavar="DIR", help="look for headers")
    add("-O", dest="level", choices=LEVELS, default="2", help="optimisation level; default: 2")
    options.add_compiler_flags(parser)
    add("--save-elf", type=Path, metavar="FILE", help="keep the linked program")
    add("--timeline", type=Path, metavar="FILE", help="write threads, units and transfers for Perfetto")
    add("--trace", action="store_true", help="list retired instructions on stderr")
    add("--waves", action="store_true", help="write a trace and a GTKWave save file")
    add("--window", type=options.window, metavar="START:STOP", help=f"for --waves; default: 0:{WAVE_CYCLES}")
    add(
        "--node",
        action="append",
        type=options.place,
        metavar="X,Y",
        help="for --trace and --waves; default: all",
    )
    options.add_parameters(parser)
    options.add_output(parser, Path("build/run"))


def _show_output(printed: bytes) -> None:
    sys.stdout.buffer.write(printed)
    sys.stdout.buffer.flush()


def _show_trace(lines: Iterable[str]) -> None:
    sys.stderr.write("".join(f"{line}\n" for line in lines))


def _watched(arguments: argparse.Namespace) -> dict[int, str]:
    """The nodes for --trace and --waves, by number, each with the prefix for its lines of the trace."""
    places = mesh_places(arguments.mesh or (1, 1))
    for x, y in arguments.node or ():
        if (x, y) not in places:
            raise UsageError(f"--node {x},{y} is outside the mesh, whose last node is {places[-1]}")
    chosen = [n for n, place in enumerate(places) if place in (arguments.node or places)]
    if arguments.waves and len(chosen) > MOST_WAVE_NODES:
        raise UsageError(f"--waves takes {MOST_WAVE_NODES} nodes at most: choose them with --node")
    return {n: "[{},{}] ".format(*places[n]) if places[1:] else "" for n in chosen}


def _is_program(path: Path) -> bool:
    """Whether it is an ELF file with a checksum, or with the symbols that `build` defines."""
    return _is_elf(path) and bool(re.search(rb"dojix-sha256:|\0__stack_count\0", path.read_bytes()))


def _check(arguments: argparse.Namespace) -> None:
    """Refuses options that conflict, and output files that cannot be written, before anything is built."""
    check_limit(arguments.max_cycles)
    if arguments.window and not arguments.waves:
        raise UsageError("--window needs --waves")
    if arguments.node and not (arguments.waves or arguments.trace):
        raise UsageError("--node needs --trace or --waves")
    taken = [file.resolve() for file in (*arguments.files, arguments.config) if file]
    for option, path in (("--save-elf", arguments.save_elf), ("--timeline", arguments.timeline)):
        if path and path.resolve() in taken:
            raise UsageError(f"{option} would overwrite {path}")
        if path:
            taken.append(path.resolve())
    if arguments.save_elf:
        outputs.check_named_file(arguments.save_elf, "an ELF file", _is_program)
    if arguments.timeline:
        check_path(arguments.timeline)
    first = arguments.files[0]
    if (arguments.stack or arguments.flags or arguments.includes) and first.is_file() and _is_elf(first):
        say(f"{first} is built already, so --stack and the compiler's flags change nothing")


def _issue_slot_summary(outcome: Outcome) -> str:
    """How the issue slots were spent, with the greatest loss first and none that rounds to 0%."""
    total = max(outcome.retired + sum(outcome.lost.values()), 1)
    lost = sorted(outcome.lost.items(), key=lambda item: -item[1])
    shares = [f"{slots / total:.0%} {stall.name.lower()}" for stall, slots in lost if slots / total > 0.005]
    retired = f"Issue slots: {outcome.retired / total:.0%} retired"
    return f"{retired}; lost: {', '.join(shares)}" if shares else retired


def _report(outcome: Outcome, waves: Trace | None, timeline: Path | None) -> None:
    if outcome.output[-1:] not in (b"", b"\n") and sys.stdout.isatty():
        say("")
    for warning in outcome.warnings:
        say(f"dojix: warning: {warning}")
    if failure := outcome.failure:
        say(f"dojix: {failure}")
    if waves and waves.start >= outcome.end:
        say(f"No waves: the run ended before cycle {waves.start}")
    elif waves:
        for node in waves.nodes:
            save_file = shlex.quote(str(waves.folder / f"node_{node}.gtkw"))
            say(f"Waves of cycles {waves.start}:{min(waves.stop, outcome.end)}: gtkwave {save_file}")
    if timeline and not outcome.failed:  # A failed run has said where its own went.
        say(f"Timeline: open {timeline} at https://ui.perfetto.dev")
    say(_issue_slot_summary(outcome))
    say(f"{outcome.cycles} cycles, {outcome.retired} instructions, IPC {outcome.ipc:.2f}")


def run(arguments: argparse.Namespace) -> int:
    core, node = hardware.configs(arguments)
    _check(arguments)
    watched = _watched(arguments)
    window = arguments.window or range(WAVE_CYCLES)
    choices = Options(arguments.level, arguments.includes, extra=arguments.flags)
    program, core = hardware.build_for(
        core,
        node,
        lambda config: build(
            arguments.files, config, choices, threads=arguments.threads, stack=arguments.stack
        ),
    )
    if arguments.save_elf:
        with outputs.named_file(arguments.save_elf, _is_program) as staged:
            staged.write_bytes(program.content + outputs.STAMP.encode())

    if core:  # The core alone is much quicker, to build and to run.
        start = partial(scalar.run, program, core)
    else:
        start = partial(mesh.run, program, arguments.mesh or (1, 1), node, timeline=arguments.timeline)
    tracer = Tracer(program, watched)
    trace = (lambda *beats: _show_trace(tracer.feed(*beats))) if arguments.trace else None
    waves = Trace(list(watched), arguments.output, window.stop, window.start) if arguments.waves else None
    watchers = Watchers(_show_output, trace)
    with warnings.catch_warnings(action="ignore", category=DeviceWarning):  # The report has them.
        outcome = start(
            threads=arguments.threads, max_cycles=arguments.max_cycles, watchers=watchers, waves=waves
        )
    _show_trace(tracer.finish())
    _report(outcome, waves, arguments.timeline)
    return outcome.status
