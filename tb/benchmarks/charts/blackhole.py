"""The plot of `dojix bench blackhole`. It shows errors alone, so it holds none of the measurements."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ....sim.charts import save_chart

WIDEST_ERROR = 1.0


def plot_errors(by_kind: Mapping[str, Sequence[float]], scored: Sequence[float], path: Path) -> Path:
    """The signed errors of each kind of case, and the distribution of the `scored` ones."""
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    kinds, distribution = figure.subplots(1, 2, width_ratios=(2, 1))
    rng = np.random.default_rng(0)
    kinds.axvspan(-0.1, 0.1, color="0.92")
    for row, errors in enumerate(by_kind.values()):
        rows = row + rng.uniform(-0.3, 0.3, len(errors))
        kinds.plot(np.clip(errors, -WIDEST_ERROR, WIDEST_ERROR), rows, ".", markersize=3, clip_on=False)
    kinds.set_yticks(range(len(by_kind)), [f"{kind} ({len(errors)})" for kind, errors in by_kind.items()])
    kinds.set(xlim=(-WIDEST_ERROR, WIDEST_ERROR), xlabel="RTL's cycles against the card's")
    kinds.set(title="Cases that were not used in the fit")
    kinds.invert_yaxis()

    sizes = np.abs(scored)
    distribution.ecdf(sizes)
    for name, share in (("median", 0.5), ("90th percentile", 0.9)):
        error = float(np.quantile(sizes, share))
        distribution.plot(error, share, "o", color="firebrick")
        distribution.annotate(f"{name}: {error:.1%}", (error, share), (8, -10), textcoords="offset points")
    distribution.set(xlim=(0, 0.6), xlabel="error", ylabel="share of the cases", title="The scored cases")
    for axis in (kinds.xaxis, distribution.xaxis, distribution.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    return save_chart(figure, path, dpi=100)
