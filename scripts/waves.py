"""Trace a short test of a block, and open it in GTKWave."""

import argparse
import shlex
from pathlib import Path

from ..sim.tools import gtkwave
from ..sim.tools.errors import ToolError, unknown
from ..tb.harness import runner
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("blocks", nargs="*", metavar="BLOCK", help="one block")
    options.add_parameters(parser)
    options.add_seed(parser, runner.DEFAULT_SEED)
    parser.add_argument("--test", default=runner.SHORT_TEST, metavar="NAME", help="default: %(default)s")
    options.add_output(parser, Path("build/waves"))


def run(arguments: argparse.Namespace) -> int:
    name = options.one_block(arguments.blocks)
    given = options.configs(arguments, [name])[name] if options.has_parameters(arguments) else None
    config = runner.regression(name, given)[0]
    if arguments.test not in (known := runner.cases(runner.testbench(name), config)):
        raise unknown("test", arguments.test, known)
    outcome = runner.simulate(
        name, config, tests=[arguments.test], seed=arguments.seed, waves=True, folder=arguments.output
    )
    if f"{name}.fst" not in outcome.files:
        raise ToolError("\n".join(["the simulation wrote no trace", *outcome.failures]))
    # The save file that has the usual name is the user's own, if they have arranged and saved it.
    trace, save_file = outcome.files[f"{name}.fst"], outcome.folder / f"{name}.gtkw"
    print(*outcome.failures, f"Trace:     {trace}", f"Save file: {save_file}", sep="\n")
    print(f"Open with: {shlex.join(gtkwave.command(trace, save_file))}", flush=True)
    try:
        gtkwave.show(trace, save_file)
    except ToolError as reason:  # The files are still of use, so this is no failure.
        print(reason)
    return 0 if outcome.passed else 1
