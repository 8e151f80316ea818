"""Project a step of training from one node to an ExaPOD, with a model that is fitted to the RTL."""

import argparse
import json
import math
from dataclasses import asdict
from pathlib import Path

from tabulate import tabulate

from ..sim.d1.projection.calibration import CALIBRATION, calibrate, simulated
from ..sim.d1.projection.step import Workload, levels
from ..sim.tools.cache import say
from . import options


def count(text: str) -> int:
    """Parses a whole number such as 4096, 1e9 or 1_000."""
    value = float(text)
    if not (math.isfinite(value) and value.is_integer()):
        raise ValueError(text)
    return int(value)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for name, default, meaning in (
        ("parameters", "1e8", "the model's weights"),
        ("width", "2048", "the inputs, and outputs, of each layer"),
        ("batch", "1e6", "the samples in a step, over all the nodes"),
    ):
        parser.add_argument(
            f"--{name}", type=count, default=default, metavar="N", help=f"{meaning}; default: {default}"
        )
    parser.add_argument("--format", default="bfloat16", help="the default, cfloat8_143 or cfloat8_152")
    options.add_json(parser)
    options.add_record(parser)
    options.add_output(parser, Path("build/project"))


def run(arguments: argparse.Namespace) -> int:
    from ..tb.benchmarks.charts.projection import plot_efficiency  # Slow to import.

    work = Workload(arguments.parameters, arguments.width, arguments.batch, arguments.format)
    times = calibrate()
    runs = [
        {
            "run": str(case),
            "mesh": f"{case.patch.columns}×{case.patch.rows}",
            "rtl_cycles": simulated(case),
            "model_error": round(times.error(case), 3),
        }
        for case in CALIBRATION
    ]
    projected = {name: asdict(level) for name, level in levels(times, work).items()}
    for name, level in projected.items():
        options.record(arguments, "project", name, level)
    chart = plot_efficiency(times, work, arguments.output / "efficiency.png")
    say(f"Chart: {chart}")
    if arguments.json:
        print(json.dumps({"simulated": runs, "projected": projected}, indent=2))
        return 0
    rows = [
        {"size": name, **row, "fits": "no" if row["memory_used"] > 1 else "yes"}
        for name, row in projected.items()
    ]
    print(f"Simulated on the RTL, to fit the model:\n\n{tabulate(runs, 'keys', intfmt=',')}\n")
    print("Projected by the model, at 2 GHz, which is Tesla's clock and not this RTL's:\n")
    print(tabulate(rows, "keys", floatfmt=".3g", intfmt=","))
    return 0
