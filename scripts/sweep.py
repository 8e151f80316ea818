"""Emit, lint and briefly simulate blocks at random legal parameters."""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from ..hw.config import Config
from ..sim.catalogue import BLOCKS
from ..sim.tools.errors import ToolError
from ..sim.tools.process import in_parallel
from ..sim.verilog.emit import Design
from ..tb import results
from ..tb.harness import runner
from ..tb.signoff import sweep
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_parts(parser)
    options.add_count(parser, 2, "configurations")
    options.add_seed(parser, runner.DEFAULT_SEED)
    options.add_output(parser, Path("build/sweep"))


def _simulate_and_lint(
    block: str, config: Config, design: Design, test_design: Design, arguments: argparse.Namespace
) -> results.Outcome:
    """Runs the block's short test on `test_design`, and lints the block's own `design`."""
    outcome = runner.simulate(
        block,
        config,
        tests=[runner.SHORT_TEST],
        seed=arguments.seed,
        folder=arguments.output,
        design=test_design,
    )
    verdict = results.Verdict("lint")
    with TemporaryDirectory(prefix="dojix-") as folder:
        try:
            sweep.lint(block, design, Path(folder))
        except ToolError as error:
            verdict = replace(verdict, failure=f"{block} ({outcome.parameters}) fails lint: {error}")
    return replace(outcome, verdicts=[verdict, *outcome.verdicts])


def run(arguments: argparse.Namespace) -> int:
    def job(block: str, number: int) -> partial[results.Outcome]:
        config = sweep.draw(block, Random(f"{arguments.seed} {block} {number}"))
        top = runner.cases(runner.testbench(block), config)[runner.SHORT_TEST].top
        design = BLOCKS[block].design(config)
        test_design = runner.design_for(block, config, top)
        return partial(_simulate_and_lint, block, config, design, test_design, arguments)

    jobs = (job(block, number) for block in options.parts(arguments) for number in range(arguments.count))
    outcomes = list(in_parallel(lambda each: each(), jobs))
    print(
        *(f"{failure}\n\n" for outcome in outcomes for failure in outcome.failures),
        results.table(outcomes),
        sep="",
    )
    return 0 if all(outcome.passed for outcome in outcomes) else 1
