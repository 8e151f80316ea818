"""The plots of `dojix bench noc`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ....hw.noc.topology import Direction
from ....sim.charts import save_chart


@dataclass(frozen=True)
class Curve:
    loads: list[float]
    latencies: list[float]
    zero_load_latency: float
    capacity: float
    link_use: NDArray[np.float64]
    """The share of cycles in which each output sent a flit, by [y, x, direction], near capacity."""


def plot_latency(curves: Mapping[str, Curve], path: Path) -> Path:
    figure = Figure(figsize=(11, 3.2), layout="constrained")
    panels = figure.subplots(1, len(curves), sharey=True)
    for axes, (pattern, curve) in zip(panels, curves.items(), strict=True):
        axes.plot(curve.loads, curve.latencies, "o-", markersize=3, label="RTL")
        axes.axhline(curve.zero_load_latency, color="grey", linestyle=":", label="empty mesh")
        axes.axvline(curve.capacity, color="firebrick", linestyle="--", label="busiest link full")
        axes.set(title=pattern, xlim=(0, 1.1 * curve.capacity), ylim=(0, 50))
    panels[0].set_ylabel("mean latency, cycles")
    panels[0].legend(loc="upper left")
    figure.supxlabel("offered load, flits per node per cycle", fontsize="medium")
    return save_chart(figure, path, dpi=100)


def plot_link_use(curves: Mapping[str, Curve], path: Path) -> Path:
    """Each router is a 3×3 patch: its local output in the middle, and the others on their sides."""
    figure = Figure(figsize=(11, 3), layout="constrained")
    panels = figure.subplots(1, len(curves), sharey=True)
    for axes, (pattern, curve) in zip(panels, curves.items(), strict=True):
        rows, columns, _ = curve.link_use.shape
        patches = np.full((3 * rows, 3 * columns), np.nan)
        for side in Direction:
            patches[1 + side.step[1] :: 3, 1 + side.step[0] :: 3] = curve.link_use[..., side]
        axes.imshow(patches, vmin=0, vmax=1, cmap="YlOrRd", extent=(-0.5, columns - 0.5, rows - 0.5, -0.5))
        axes.set(title=pattern, xlabel="x")
    panels[0].set_ylabel("y")
    figure.colorbar(panels[0].images[0], ax=panels, label="share of cycles busy")
    return save_chart(figure, path, dpi=100)
