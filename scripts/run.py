"""Compile a program and run it on a D1 node, or on a mesh of them."""

import argparse
import re
import shlex
import sys
from collections.abc import Iterable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import cast

from ..hw.config import NodeConfig, ScalarConfig
from ..sim.catalogue import select
from ..sim.checks import MOST_CYCLES, check_limit
from ..sim.compiler import LEVELS, Options
from ..sim.d1 import mesh, scalar
from ..sim.d1.build import build, needs_node
from ..sim.d1.machine import DEFAULT_MAX_CYCLES, Watchers
from ..sim.d1.outcome import Outcome, Place
from ..sim.d1.timeline import check_path, check_replaceable
from ..sim.d1.trace import Tracer
from ..sim.elf import MAGIC
from ..sim.engine.cache import say
from ..sim.engine.native import Trace
from ..sim.errors import UsageError
from ..sim.settings import gather
from . import options

CORE, NODE = "d1_scalar", "d1_node"
WAVE_CYCLES, MOST_WAVE_CYCLES = 2_000, 100_000
MOST_WAVE_NODES = 16


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="PROGRAM", help=".c, .cpp and .S files, or one ELF file")
    add("--mesh", type=_mesh, metavar="WxH", help="run main on every node of W columns and H rows")
    add("--threads", type=int, default=1, metavar="N", help="how many threads run main; default: 1")
    add("--max-cycles", type=int, default=DEFAULT_MAX_CYCLES, metavar="N", help="default: %(default)s")
    add("--stack", type=int, metavar="BYTES", help="for each thread")
    add("-I", dest="includes", action="append", default=[], type=Path, metavar="DIR", help="look for headers")
    add("-D", dest="defines", action="append", default=[], metavar="NAME[=VALUE]", help="define a macro")
    add("-O", dest="level", choices=LEVELS, default="2", help="optimisation level; default: 2")
    add("--save-elf", type=Path, metavar="FILE", help="keep the linked program")
    add("--timeline", type=Path, metavar="FILE", help="write threads, units and transfers for Perfetto")
    add("--trace", action="store_true", help="list retired instructions on stderr")
    add("--waves", action="store_true", help="write a trace and a GTKWave save file")
    add("--window", type=_window, metavar="START:STOP", help=f"cycles for --waves; default: 0:{WAVE_CYCLES}")
    add("--node", action="append", type=_place, metavar="X,Y", help="for --trace and --waves; default: all")
    options.add_parameters(parser)
    options.add_output(parser, Path("build/run"))


def _mesh(text: str) -> tuple[int, int]:
    sides = re.fullmatch(r"(\d{1,9})[xX×](\d{1,9})", text)
    if not (sides and all(1 <= int(side) <= mesh.LONGEST_SIDE for side in sides.groups())):
        raise argparse.ArgumentTypeError(f"must be WxH, each 1 to {mesh.LONGEST_SIDE}, not {text!r}")
    return int(sides[1]), int(sides[2])


def _place(text: str) -> Place:
    if not (place := re.fullmatch(r"(\d{1,9}), ?(\d{1,9})", text)):
        raise argparse.ArgumentTypeError(f"must be X,Y, not {text!r}")
    return int(place[1]), int(place[2])


def _window(text: str) -> range:
    start, _, stop = text.partition(":")
    if not (start.isdecimal() and stop.isdecimal() and int(start) < int(stop) <= MOST_CYCLES):
        raise argparse.ArgumentTypeError(f"must be START:STOP, with START below STOP, not {text!r}")
    if int(stop) - int(start) > MOST_WAVE_CYCLES:
        raise argparse.ArgumentTypeError(f"may span {MOST_WAVE_CYCLES} cycles at most")
    return range(int(start), int(stop))


def _show_output(printed: bytes) -> None:
    sys.stdout.buffer.write(printed)
    sys.stdout.buffer.flush()


def _show_trace(lines: Iterable[str]) -> None:
    sys.stderr.write("".join(f"{line}\n" for line in lines))


def _configs(arguments: argparse.Namespace) -> tuple[ScalarConfig | None, NodeConfig]:
    """The lone core's, unless the options ask for a node; and the node's, which has the core's otherwise."""
    changes = gather(select([CORE, NODE]), arguments.preset, arguments.config, arguments.set)
    configs = changes.configs()
    core, node = cast(ScalarConfig, configs[CORE]), cast(NodeConfig, configs[NODE])
    if changes.given[NODE] - changes.given[CORE]:
        return None, node
    return None if arguments.mesh or arguments.timeline else core, replace(node, **asdict(core))


def _watched(arguments: argparse.Namespace) -> dict[int, str]:
    """The nodes for --trace and --waves, by number, with their marks."""
    places = mesh.mesh_places(arguments.mesh or (1, 1))
    for x, y in arguments.node or ():
        if (x, y) not in places:
            raise UsageError(f"--node {x},{y} is outside the mesh, whose last node is {places[-1]}")
    chosen = [n for n, place in enumerate(places) if place in (arguments.node or places)]
    if arguments.waves and len(chosen) > MOST_WAVE_NODES:
        raise UsageError(f"--waves takes {MOST_WAVE_NODES} nodes at most: choose them with --node")
    return {n: "[{},{}] ".format(*places[n]) if places[1:] else "" for n in chosen}


def _check(arguments: argparse.Namespace) -> None:
    check_limit(arguments.max_cycles)
    if arguments.window and not arguments.waves:
        raise UsageError("--window needs --waves")
    if arguments.node and not (arguments.waves or arguments.trace):
        raise UsageError("--node needs --trace or --waves")
    taken = [file.resolve() for file in (*arguments.files, arguments.config) if file]
    for option, path in (("--save-elf", arguments.save_elf), ("--timeline", arguments.timeline)):
        if path and path.resolve() in taken:
            raise UsageError(f"{option} would overwrite {path}")
        taken += [path.resolve()] if path else []
    if arguments.save_elf:
        check_replaceable(arguments.save_elf, MAGIC, "an ELF file")
    if arguments.timeline:
        check_path(arguments.timeline)


def _report(outcome: Outcome, waves: Trace | None, timeline: Path | None) -> None:
    if outcome.output[-1:] not in (b"", b"\n") and sys.stdout.isatty():
        say("")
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
    say(f"{outcome.cycles} cycles, {outcome.retired} instructions, IPC {outcome.ipc:.2f}")


def run(arguments: argparse.Namespace) -> int:
    core, node = _configs(arguments)
    _check(arguments)
    watched, window = _watched(arguments), arguments.window or range(WAVE_CYCLES)
    choices = Options(arguments.level, arguments.includes, arguments.defines)
    program = build(arguments.files, node, choices, threads=arguments.threads, stack=arguments.stack)
    if arguments.save_elf:
        arguments.save_elf.write_bytes(program.content)

    if core and not needs_node(program):  # The core alone is much quicker, to build and to run.
        start = partial(scalar.run, program, core)
    else:
        start = partial(mesh.run, program, arguments.mesh or (1, 1), node, timeline=arguments.timeline)
    tracer = Tracer(program, watched)
    trace = (lambda *beats: _show_trace(tracer.feed(*beats))) if arguments.trace else None
    waves = Trace(list(watched), arguments.output, window.stop, window.start) if arguments.waves else None
    watchers = Watchers(_show_output, trace)
    outcome = start(
        threads=arguments.threads, max_cycles=arguments.max_cycles, watchers=watchers, waves=waves
    )
    _show_trace(tracer.finish())
    _report(outcome, waves, arguments.timeline)
    return outcome.status
