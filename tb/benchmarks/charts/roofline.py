"""The plot of `dojix bench gemm`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ....hw.config import LINE_BYTES, NodeConfig
from ....hw.d1.isa import LANES
from ....sim.charts import save_chart
from ..workloads.kernels import Point

_SRAM_BYTES_PER_CYCLE = 3 * LINE_BYTES
"""Two load ports and a store port."""
_COLOURS = {"matrix": "firebrick", "simd": "steelblue"}
_MARKERS = "osD^v<>PX*ph"


def plot_roofline(points: Sequence[Point], config: NodeConfig, path: Path) -> Path:
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    axes = figure.subplots()
    intensities = [point.flops / point.bytes for point in points]
    span = np.geomspace(min(intensities) / 2, max(intensities) * 2, 500)
    peaks = {"matrix": 2 * config.vector.matmul.macs_per_cycle, "simd": 2 * LANES}
    for unit, name in (("matrix", "matrix units"), ("simd", "SIMD unit")):
        axes.plot(span, np.minimum(peaks[unit], _SRAM_BYTES_PER_CYCLE * span), color=_COLOURS[unit])
        axes.text(span[-1], 1.15 * peaks[unit], f"{name}: {peaks[unit]}", color=_COLOURS[unit], ha="right")
    axes.text(1, _SRAM_BYTES_PER_CYCLE, f"SRAM: {_SRAM_BYTES_PER_CYCLE} bytes a cycle    ", ha="right")

    for point, intensity, marker in zip(points, intensities, _MARKERS, strict=False):
        rate = point.flops / point.cycles / point.nodes
        label = f"{point.name}: {rate:.3g}"
        axes.plot(intensity, rate, marker, color=_COLOURS[point.unit], fillstyle="none", label=label)
    axes.set(xscale="log", yscale="log", xlim=span[[0, -1]], ylim=(None, 2 * peaks["matrix"]))
    axes.set(xlabel="FLOPs for each byte of operands and results", ylabel="FLOPs a cycle a node")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center")
    return save_chart(figure, path, dpi=100)
