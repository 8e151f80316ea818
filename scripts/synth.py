"""Measure blocks' area and logic depth with Yosys and ABC, or place and route them on an FPGA."""

import argparse
from collections.abc import Iterator
from dataclasses import asdict

from ..hw.config import Config
from ..sim.catalogue import BLOCKS, select
from ..sim.settings import differences, resolve
from ..sim.synthesis import and_graph, ecp5
from ..sim.tools.process import in_parallel
from . import options

FPGA_BLOCKS = ("router", "circular_buffer", "matmul", "d1_scalar")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_blocks(parser)
    options.add_parameters(parser)
    options.add_json(parser)
    options.add_record(parser)
    parser.add_argument(
        "--target",
        choices=("gates", "ecp5"),
        default="gates",
        help=f"ecp5 is an LFE5U-85F, for which the defaults are --preset tiny and {', '.join(FPGA_BLOCKS)}",
    )


def _on_fpga(arguments: argparse.Namespace) -> Iterator[tuple[str, Config, ecp5.Report]]:
    preset = arguments.preset or (None if arguments.config else "tiny")
    configs = resolve(select(arguments.blocks or FPGA_BLOCKS), preset, arguments.config, arguments.set)
    designs = (BLOCKS[name].design(config) for name, config in configs.items())
    return zip(configs, configs.values(), in_parallel(ecp5.measure, designs), strict=True)


def _in_gates(arguments: argparse.Namespace) -> Iterator[tuple[str, Config, and_graph.Report]]:
    for name, config in options.configs(arguments, arguments.blocks).items():
        design = BLOCKS[name].design(config)
        sample = BLOCKS[name].design(config.sample())
        yield name, config, and_graph.measure(design, sample)


def run(arguments: argparse.Namespace) -> int:
    reports = {}
    for name, config, report in (_on_fpga if arguments.target == "ecp5" else _in_gates)(arguments):
        reports[name] = asdict(report)
        options.record(arguments, arguments.target, " ".join([name, *differences(config)]), reports[name])
    options.show(reports, arguments)
    return 0
