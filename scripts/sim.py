"""Check blocks' Verilog against the golden model, with cocotb."""

import argparse
from collections.abc import Callable, Iterator
from functools import partial

from ..hw.config import Config
from ..sim.tools.cache import say
from ..sim.tools.errors import UsageError, unknown
from ..sim.tools.process import longest_first
from ..sim.tools.progress import Countdown
from ..sim.tools.toolchain import VERILATOR
from ..tb import results
from ..tb.harness import runner
from ..tb.harness.simulator import SIMULATORS
from ..tb.kit.cases import Top
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_blocks(parser)
    options.add_parameters(parser)
    options.add_seed(parser, runner.DEFAULT_SEED)
    parser.add_argument("--test", action="append", default=[], metavar="NAME", help="run this test alone")
    parser.add_argument("--waves", action="store_true", help="write a trace and a GTKWave save file")
    parser.add_argument(
        "--simulator", choices=SIMULATORS, default="verilator", help="icarus runs one short test by default"
    )
    options.add_output(parser, runner.DEFAULT_FOLDER)


def _plan(arguments: argparse.Namespace) -> list[tuple[str, Config, Top | None, list[str]]]:
    """Each simulation's block, configuration, top and tests."""
    short = arguments.simulator == "icarus"
    cases = {
        (name, config): runner.cases(runner.testbench(name), config)
        for name, given in options.configs(arguments, arguments.blocks).items()
        for config in runner.regression(name, given if options.has_parameters(arguments) else None)
    }
    for name, config in [run for run, tests in cases.items() if not tests]:
        if runner.cases(runner.testbench(name), runner.regression(name)[0]):
            reason = f"no test of {name} suits these parameters: docs/blocks/{name}.md has their limits"
            if arguments.blocks:
                raise UsageError(reason)
            say(f"Left out, as {reason}")
            del cases[name, config]
    known = dict.fromkeys(test for tests in cases.values() for test in tests)
    if stray := [test for test in arguments.test if test not in known]:
        raise unknown("test", stray[0], known)
    plan = []
    for run, tests in cases.items():
        chosen = [
            case
            for case in tests.values()
            if case.name in (arguments.test or [runner.SHORT_TEST] * short or known)
        ]
        # A testbench with no cases at all still runs, and fails.
        plan += [(*run, *group) for group in (runner.by_top(chosen) if tests else {None: []}).items()]
    return plan


def run(arguments: argparse.Namespace) -> int:
    plan = _plan(arguments)
    simulate = partial(
        runner.simulate,
        seed=arguments.seed,
        waves=arguments.waves,
        folder=arguments.output,
        simulator=SIMULATORS[arguments.simulator],
        name_tests=len(arguments.blocks) == 1,
    )
    if arguments.simulator == "verilator":
        VERILATOR.prefix()  # Fetched or checked once, before threads compete for the interpreter.
    countdown = Countdown([runner.TYPICAL_COST] * len(plan))

    def jobs() -> Iterator[tuple[float, Callable[[], results.Outcome]]]:
        """Amaranth is not safe in threads, so the designs are made here, as the simulations get under way."""
        for index, (name, config, top, tests) in enumerate(plan):
            design = runner.design_for(name, config, top)
            countdown.costs[index] = runner.cost(design, top)
            yield countdown.costs[index], partial(simulate, name, config, tests=tests, design=design)

    ended = {}
    for index, outcome in longest_first(jobs()):
        ended[index] = outcome
        say(f"{'PASS' if outcome.passed else 'FAIL'} {outcome.block}: {countdown.end(index)}")
        for failure in outcome.failures:
            print(f"\n{failure}\n", flush=True)
        if save_file := outcome.files.get(f"{outcome.block}.gtkw"):
            say(f"Waves: gtkwave {save_file}")
    outcomes = [ended[index] for index in sorted(ended)]
    junit = results.write_junit(outcomes, arguments.output / "junit.xml")
    say(f"JUnit XML: {junit}")
    print(f"\n{results.table(outcomes)}")
    return 0 if all(outcome.passed for outcome in outcomes) else 1
