"""The chart of `dojix bench scalar`: what became of every issue slot."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from ....hw.d1.scalar.ports import Stall
from ....sim.charts import save_chart
from ....sim.d1.machine.outcome import Outcome


def plot_slots(panels: Mapping[str, Mapping[str, tuple[Outcome, float]]], path: Path) -> Path:
    """A panel for each title, and in it a bar for each program's run, with a mark at its bound."""
    figure = Figure(figsize=(12, 4.4), layout="constrained")
    for axes, (title, runs) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        names, outcomes = list(runs), [outcome for outcome, _ in runs.values()]
        ends = np.array([outcome.ipc for outcome in outcomes])
        retired = axes.barh(names, ends, color="#26415e", label="retired")
        axes.bar_label(retired, fmt="%.2f", label_type="center", color="white")
        for stall in Stall:
            slots = np.array([outcome.lost[stall] / outcome.cycles for outcome in outcomes])
            colour, label = colormaps["Set3"](stall.value), stall.name.lower().replace("_", " ")
            axes.barh(names, slots, left=ends, color=colour, label=label)
            ends = ends + slots
        bounds = [bound for _, bound in runs.values()]
        axes.plot(
            bounds, names, "k|", markersize=20, markeredgewidth=2, label="bound of the mix", clip_on=False
        )
        axes.set(title=title, xlabel="issue slots a cycle", xlim=(0, ends.max()))
        axes.invert_yaxis()
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center", markerscale=0.5)
    return save_chart(figure, path, dpi=100)
