"""Emit blocks as Verilog."""

import argparse
from pathlib import Path

from ..sim.catalogue import BLOCKS
from ..sim.engine.cache import say
from ..sim.engine.export import check_prefix, export
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_blocks(parser)
    options.add_parameters(parser)
    parser.add_argument(
        "--prefix", default="dojix", metavar="NAME", help="starts every module's name; default: dojix"
    )
    options.add_output(parser, Path("build/verilog"))


def run(arguments: argparse.Namespace) -> int:
    prefix = check_prefix(arguments.prefix)
    designs = {}
    for name, config in options.configs(arguments, arguments.blocks).items():
        say(f"Converting {name}")
        designs[name] = BLOCKS[name].convert(config, prefix)
    export(designs, arguments.output, prefix)
    for name, design in designs.items():
        print(f"{arguments.output / name}.f: top {design.top.name}, {len(design.modules)} files")
    return 0
