"""List the blocks, or one block's parameters and ports."""

import argparse
from dataclasses import fields

from tabulate import tabulate

from ..hw.config import PRESETS, spell, spell_legal
from ..sim.catalogue import BLOCKS
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("block", nargs="?", metavar="BLOCK")
    options.add_parameters(parser)


def run(arguments: argparse.Namespace) -> int:
    name = arguments.block
    configs = options.configs(arguments, [] if name is None else [name])
    if name is None:
        print(tabulate([(block.name, block.summary) for block in BLOCKS.values()], ("block", "what it is")))
        print(f"\nPresets: {', '.join(PRESETS)}. `dojix list BLOCK` gives parameters and ports.")
        return 0
    config = configs[name]
    top = BLOCKS[name].design(config).top
    parameters = [
        (
            f.name,
            spell(getattr(config, f.name)),
            spell_legal(f.default, f.metadata["legal"]),
            f.metadata["meaning"],
        )
        for f in fields(config)
    ]
    ports = [
        (
            port.name,
            "out" if port.output else "in",
            port.width,
            ", ".join(f"{n} {s}" for n, s in port.labels.items()),
        )
        for port in top.ports
    ]
    print(f"{top.name}: {BLOCKS[name].summary}\n")
    print(tabulate(parameters, ("parameter", "value", "legal", "meaning"), disable_numparse=True), end="\n\n")
    print(tabulate(ports, ("port", "direction", "bits", "values")))
    return 0
