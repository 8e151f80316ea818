"""How many of the kernels of Tenstorrent's own operators compile against our Metalium headers."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from tabulate import tabulate

from ...sim.tools import outputs
from ...sim.tools.cache import say
from ..ttnn import kernels, wheel
from ..ttnn.survey import Outcome, Verdict, ranking, survey

CAUSES_SHOWN = 20
_is_report = outputs.header(rb'\{\n "ttnn": ')


def figures(verdicts: Sequence[Verdict]) -> dict[str, float]:
    counts = Counter(verdict.outcome for verdict in verdicts)
    single_chip = len(verdicts) - counts[Outcome.FABRIC]
    return {
        "ttnn_kernels_compiling": counts[Outcome.COMPILES] / single_chip,
        "ttnn_kernels_found": len(verdicts),
        "ttnn_kernels_single_chip": single_chip,
        "ttnn_kernels_accepted": counts[Outcome.COMPILES],
        "ttnn_kernels_lacking": counts[Outcome.LACKING],
        "ttnn_kernels_unguessed": counts[Outcome.UNGUESSED],
    }


def report(verdicts: Sequence[Verdict], folder: Path) -> None:
    """Shows the commonest causes of failure, and writes all of them, with every kernel's verdict."""
    rankings = {}
    for outcome in (Outcome.LACKING, Outcome.UNGUESSED):
        ranked = ranking(verdicts, outcome)
        rankings[outcome] = {cause: len(each) for cause, each in ranked}
        rows = [(len(each), cause, Path(each[0].kernel).name) for cause, each in ranked[:CAUSES_SHOWN]]
        say(tabulate(rows, ("kernels", outcome, "for example")) + "\n")
    whole = {"ttnn": wheel.VERSION, "rankings": rankings, "kernels": [asdict(each) for each in verdicts]}
    path = outputs.write(folder / "metalium.json", json.dumps(whole, indent=1) + "\n", _is_report)
    say(f"Every kernel's verdict is in {path}")


def measure(folder: Path) -> dict[str, float]:
    verdicts = survey(kernels.find(wheel.fetch()))
    report(verdicts, folder)
    return figures(verdicts)
