"""Measure the project's figures on the RTL."""

import argparse
import json
import pkgutil
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

from tabulate import tabulate

from ..sim.tools.errors import UsageError, unknown
from ..tb import benchmarks
from ..tb.figures.store import NEARLY_ONE
from . import options
from .interrupts import exiting_at_ctrl_c

MODULES = {
    module.name.replace("_", "-"): module.name
    for module in pkgutil.iter_modules(benchmarks.__path__)
    if not module.ispkg
}
NAMED_ONLY = ("models", "metalium", "engine", "blackhole")
"""Each needs a network, a long build or a file of the user's, so it runs only when asked for."""

Measure = Callable[[], dict[str, float]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    choices = f"{', '.join(MODULES)}, or a part such as models.decode"
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"{choices}; default: all but {', '.join(NAMED_ONLY)}"
    )
    parser.add_argument(
        "--measurements",
        type=Path,
        metavar="FILE",
        help="for blackhole: your copy of tt-metal's noc_latencies.yaml",
    )
    parser.add_argument("--json", action="store_true", help="print one flat object of figures")
    options.add_record(parser)
    options.add_output(parser, Path("build/bench"))


def _select(name: str, folder: Path, measurements: Path | None) -> dict[str, Measure]:
    """What a name asks for, by the names under which the figures are recorded."""
    benchmark = name.partition(".")[0]
    if benchmark not in MODULES:
        raise unknown("benchmark", name, MODULES)
    module = import_module(f".{MODULES[benchmark]}", benchmarks.__name__)
    parts = {f"{benchmark}.{part}": measure for part, measure in getattr(module, "PARTS", {}).items()}
    if name == "blackhole":
        if not measurements:
            raise UsageError(
                "blackhole needs --measurements FILE: your copy of noc_latencies.yaml, which is in "
                "tt-metal's tests/tt_metal/tt_metal/data_movement/noc_estimator/"
            )
        # The file is read now, so that a mistake in it stops the command before any benchmark runs.
        return {name: partial(module.measure, folder, module.read_cases(measurements))}
    if name == benchmark:
        return parts or {name: partial(module.measure, folder)}
    if name not in parts:
        raise unknown("benchmark", name, [benchmark, *parts])
    return {name: parts[name]}


def run(arguments: argparse.Namespace) -> int:
    chosen: dict[str, Measure] = {}
    with exiting_at_ctrl_c():
        for name in arguments.names or [name for name in MODULES if name not in NAMED_ONLY]:
            chosen |= _select(name, arguments.output, arguments.measurements)
    if arguments.measurements and "blackhole" not in chosen:
        raise UsageError("--measurements is only for the benchmark blackhole, which must be named")
    figures: dict[str, float] = {}
    for name, measure in chosen.items():
        measured = measure()
        options.record(arguments, "bench", name, measured)
        figures |= measured
    rows = [
        (name, f"{value:,.{6 if abs(value) >= 1000 or NEARLY_ONE < value < 1 else 4}g}")
        for name, value in figures.items()
    ]
    print(
        json.dumps(figures, indent=2)
        if arguments.json
        else tabulate(rows, ("figure", "value"), disable_numparse=True)
    )
    return 0
