"""Check blocks' Verilog against the golden model, with cocotb and Verilator."""

import argparse

from ..sim.engine.cache import say
from ..sim.errors import unknown
from ..tb import results, runner
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_blocks(parser)
    options.add_parameters(parser)
    options.add_seed(parser, runner.DEFAULT_SEED)
    parser.add_argument("--test", action="append", default=[], metavar="NAME", help="run this test alone")
    parser.add_argument("--waves", action="store_true", help="write a trace and a GTKWave save file")
    options.add_output(parser, runner.DEFAULT_FOLDER)


def run(arguments: argparse.Namespace) -> int:
    runs = [
        (name, config, None)
        for name, given in options.configs(arguments, arguments.blocks).items()
        for config in ([given] if options.has_parameters(arguments) else runner.regression(name))
    ]
    if arguments.test:
        runs = [(name, config, runner.cases(runner.testbench(name), config)) for name, config, _ in runs]
        known = dict.fromkeys(test for _, _, tests in runs for test in tests)
        if stray := [test for test in arguments.test if test not in known]:
            raise unknown("test", stray[0], known)
        runs = [
            (name, config, [test for test in tests if test in arguments.test]) for name, config, tests in runs
        ]
        runs = [run for run in runs if run[2]]

    outcomes = []
    for name, config, tests in runs:
        outcome = runner.simulate(
            name, config, tests=tests, seed=arguments.seed, waves=arguments.waves, folder=arguments.output
        )
        outcomes.append(outcome)
        for failure in outcome.failures:
            print(f"\n{failure}\n", flush=True)
        if arguments.waves:
            say(f"Waves: gtkwave {outcome.folder / name}.gtkw")
    junit = arguments.output / "junit.xml"
    results.write_junit(outcomes, junit)
    say(f"JUnit XML: {junit}")
    print(f"\n{results.table(outcomes)}")
    return 0 if all(outcome.passed for outcome in outcomes) else 1
