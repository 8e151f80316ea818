"""Emit blocks as Verilog."""

import argparse
import os
import signal
from multiprocessing import Pool
from pathlib import Path

from ..hw.config import Config
from ..sim.catalogue import BLOCKS
from ..sim.engine.cache import say
from ..sim.engine.emit import Design
from ..sim.engine.export import check_prefix, export
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_blocks(parser)
    options.add_parameters(parser)
    parser.add_argument(
        "--prefix", default="dojix", metavar="NAME", help="starts every module's name; default: dojix"
    )
    options.add_output(parser, Path("build/verilog"))


def _prepare_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _convert(name: str, config: Config, prefix: str) -> Design:
    say(f"Converting {name}")
    return BLOCKS[name].convert(config, prefix)


def run(arguments: argparse.Namespace) -> int:
    prefix = check_prefix(arguments.prefix)
    configs = options.configs(arguments, arguments.blocks)
    with Pool(min(len(configs), len(os.sched_getaffinity(0))), _prepare_worker) as pool:
        order = sorted(configs, key=lambda name: not BLOCKS[name].is_part)[::-1]  # The slowest first.
        converted = pool.starmap(_convert, [(name, configs[name], prefix) for name in order], chunksize=1)
    designs = {name: converted[order.index(name)] for name in configs}
    export(designs, arguments.output, prefix)
    for name, design in designs.items():
        print(f"{arguments.output / name}.f: top {design.top.name}, {len(design.modules)} files")
    return 0
