"""Measure blocks' area and speed: in AND gates, in a library's standard cells, or on an FPGA."""

import argparse
import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from tabulate import tabulate

from ..hw.config import Config
from ..sim.catalogue import BLOCKS, select
from ..sim.settings import differences, resolve
from ..sim.synthesis import and_graph, ecp5
from ..sim.synthesis.cells import library, measure
from ..sim.synthesis.cells.chart import plot_area
from ..sim.tools.cache import say
from ..sim.tools.errors import UsageError
from ..sim.tools.process import in_parallel
from . import options

FPGA_BLOCKS = ("router", "circular_buffer", "matmul", "d1_scalar")
PATHS_SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_blocks(parser)
    options.add_parameters(parser)
    options.add_json(parser)
    options.add_record(parser)
    method = parser.add_mutually_exclusive_group()
    method.add_argument(
        "--target",
        choices=("gates", "ecp5"),
        help=f"default: gates. ecp5 is an LFE5U-85F, and defaults to tiny's {', '.join(FPGA_BLOCKS)}",
    )
    method.add_argument(
        "--liberty",
        nargs="+",
        action="extend",
        type=Path,
        metavar="FILE",
        help="map to the standard cells of these Liberty files, plain or gzipped, and time the result",
    )
    parser.add_argument(
        "--dont-use",
        nargs="+",
        action="extend",
        default=[],
        metavar="PATTERN",
        help="with --liberty: cells to leave out, such as '*xp*'",
    )
    options.add_output(parser, Path("build/synth"))


def _key(name: str, config: Config) -> str:
    return " ".join([name, *differences(config)])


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


def _details(report: measure.Report) -> dict[str, list[dict[str, object]]]:
    """Where the area goes, and the slowest paths."""
    modules: list[dict[str, object]] = [
        {
            "module": share.module,
            "instances": share.instances,
            "area_um2": round(share.area_um2, 1),
            "registers_um2": round(share.registers_um2, 1),
            "memory_bits": share.memory_bits,
        }
        for share in report.shares
    ]
    paths: list[dict[str, object]] = [
        {"period_ps": round(path.picoseconds), "path": str(path)} for path in report.paths[:PATHS_SHOWN]
    ]
    return {"modules": modules, "paths": paths}


def _in_cells(arguments: argparse.Namespace) -> None:
    for path in arguments.liberty:
        if str(path) in BLOCKS and not path.is_file():
            raise UsageError(f"there is no Liberty file {path}: name blocks before --liberty")
    configs = options.configs(arguments, arguments.blocks)
    cells = library.read(arguments.liberty, arguments.dont_use)
    summaries = {}
    details = {}
    for name, config in configs.items():
        sample = BLOCKS[name].design(config.sample()) if config.sample() != config else None
        report = measure.measure(BLOCKS[name].design(config), cells, sample)
        summaries[name] = {
            "area_um2": round(report.area_um2, 1),
            "memory_bits": report.memory_bits,
            "fmax_mhz": round(report.fmax_mhz, 1),
            "worst_path": str(report.paths[0]),
        }
        details[name] = _details(report)
        options.record(arguments, "cells", _key(name, config), summaries[name])
        say(f"Drew {plot_area(name, report, arguments.output / f'{name}.png')}")
        if not arguments.json:
            tables = (tabulate(rows, "keys", intfmt=",", floatfmt=",.1f") for rows in details[name].values())
            print(name, *tables, sep="\n\n", end="\n\n")
    if arguments.json:
        print(json.dumps({name: summaries[name] | details[name] for name in configs}, indent=2))
    else:
        options.show(summaries, arguments)


def run(arguments: argparse.Namespace) -> int:
    if arguments.liberty:
        _in_cells(arguments)
        return 0
    if arguments.dont_use:
        raise UsageError("--dont-use needs --liberty")
    target = arguments.target or "gates"
    reports = {}
    for name, config, report in (_on_fpga if target == "ecp5" else _in_gates)(arguments):
        reports[name] = asdict(report)
        options.record(arguments, target, _key(name, config), reports[name])
    options.show(reports, arguments)
    return int(any(report.get("fmax_mhz", 0) is None for report in reports.values()))
