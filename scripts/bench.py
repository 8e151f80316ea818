"""Measure the project's figures on the RTL."""

import argparse
import json
import pkgutil
from importlib import import_module
from pathlib import Path

from tabulate import tabulate

from ..sim.tools.errors import unknown
from ..tb import benchmarks
from . import options

MODULES = {
    module.name.replace("_", "-"): module.name
    for module in pkgutil.iter_modules(benchmarks.__path__)
    if not module.ispkg
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(MODULES)}; default: all")
    parser.add_argument("--json", action="store_true", help="print one flat object of figures")
    options.add_record(parser)
    options.add_output(parser, Path("build/bench"))


def run(arguments: argparse.Namespace) -> int:
    for name in arguments.names:
        if name not in MODULES:
            raise unknown("benchmark", name, MODULES)
    figures: dict[str, float] = {}
    for name in dict.fromkeys(arguments.names or MODULES):
        measured = import_module(f".{MODULES[name]}", benchmarks.__name__).measure(arguments.output)
        options.record(arguments, "bench", name, measured)
        figures |= measured
    rows = [(name, f"{value:,.{6 if abs(value) >= 1000 else 4}g}") for name, value in figures.items()]
    print(
        json.dumps(figures, indent=2)
        if arguments.json
        else tabulate(rows, ("figure", "value"), disable_numparse=True)
    )
    return 0
