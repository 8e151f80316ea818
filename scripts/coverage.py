"""Measure the line and toggle coverage of blocks' regressions, and their functional cover points."""

import argparse
import re
from functools import partial
from pathlib import Path

from ..sim.catalogue import select
from ..sim.tools import outputs
from ..sim.tools.cache import say
from ..sim.tools.errors import ToolError
from ..sim.tools.process import in_parallel
from ..tb.harness import runner
from ..tb.harness.simulator import Verilator
from ..tb.signoff import coverage
from ..tb.signoff.cover_points import POINTS
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_blocks(parser)
    options.add_seed(parser, runner.DEFAULT_SEED)
    options.add_json(parser)
    options.add_record(parser)
    options.add_output(parser, Path("build/coverage"))


def _measure(block: str, arguments: argparse.Namespace) -> coverage.Coverage:
    simulations = [
        simulation for config in runner.regression(block) for simulation in runner.plan(block, config)
    ]
    simulate = partial(
        runner.simulate,
        block,
        seed=arguments.seed,
        folder=arguments.output,
        simulator=Verilator(coverage=True),
    )
    designs = [
        coverage.instrumented(block, runner.design_for(block, config, top)) for config, top, _ in simulations
    ]
    jobs = [
        partial(simulate, config, tests=tests, design=design, cover=POINTS.get(block, {}))
        for (config, _, tests), design in zip(simulations, designs, strict=True)
    ]
    outcomes = list(in_parallel(lambda job: job(), jobs))
    if failures := [failure for outcome in outcomes for failure in outcome.failures]:
        raise ToolError("\n".join(failures))
    return coverage.measure(block, list(zip(designs, outcomes, strict=True)))


def _is_report(block: str, path: Path) -> bool:
    lines = path.read_text(encoding="utf-8", errors="replace").splitlines()
    return all(line in POINTS.get(block, {}) or re.search(r": \w+\.v:\d+: ", line) for line in lines)


def run(arguments: argparse.Namespace) -> int:
    reports = {}
    passed = True
    for block in (each.name for each in select(arguments.blocks)):
        found = _measure(block, arguments)
        still = [f"{signal}: {count} bits did not toggle" for signal, count in found.missed_bits.items()]
        text = "".join(f"{line}\n" for line in (*found.missed_points, *found.missed_lines, *still))
        missed = outputs.write(arguments.output / f"{block}.txt", text, partial(_is_report, block))
        covered = f"{found.line_coverage:.1%} of lines and {found.toggle_coverage:.1%} of bits"
        say(f"{block}: {covered}; what was missed is in {missed}")
        passed &= found.line_coverage >= coverage.LEAST_LINE_COVERAGE and not found.missed_points
        reports[block] = {
            "lines": found.lines,
            "line_coverage": round(found.line_coverage, 4),
            "bits": found.bits,
            "toggle_coverage": round(found.toggle_coverage, 4),
            "cover_points": found.points,
            "cover_points_hit": found.points - len(found.missed_points),
        }
        options.record(arguments, "coverage", block, reports[block])
    options.show(reports, arguments)
    return int(not passed)
