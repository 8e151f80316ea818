"""Measure blocks' area and logic depth, with Yosys and ABC."""

import argparse
import json
from dataclasses import asdict

from tabulate import tabulate

from ..sim.catalogue import BLOCKS
from ..sim.engine.synth import measure
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_blocks(parser)
    options.add_parameters(parser)
    parser.add_argument("--json", action="store_true", help="print one object, by block")


def run(arguments: argparse.Namespace) -> int:
    configs = options.configs(arguments, arguments.blocks)
    reports = {
        name: asdict(measure(BLOCKS[name].design(config), BLOCKS[name].design(config.sample())))
        for name, config in configs.items()
    }
    rows = [{"block": name, **report} for name, report in reports.items()]
    print(json.dumps(reports, indent=2) if arguments.json else tabulate(rows, "keys", intfmt=","))
    return 0
