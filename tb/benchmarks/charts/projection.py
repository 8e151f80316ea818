"""The chart of `dojix project`: efficiency against size."""

import math
from pathlib import Path

from matplotlib.figure import Figure

from ....sim.charts import save_chart
from ....sim.d1.projection import step as projection
from ....sim.d1.projection.calibration import CALIBRATION, Gemm, Times, simulated
from ....sim.d1.projection.timing import DIE, Patch

SQUARES = (1, 2, 4, 8, 16)
DIES = ((1, 1), (2, 2), (3, 3), (5, 5), (10, 10), (20, 15), (30, 30), (60, 50))


def plot_efficiency(times: Times, work: projection.Workload, path: Path) -> Path:
    points = [projection.project(times, work, Patch(side, side), side * side) for side in SQUARES]
    points += [projection.of_dies(times, work, dies) for dies in DIES]
    figure = Figure(figsize=(8, 4.6), layout="constrained")
    axes, nodes = figure.subplots(), [point.nodes for point in points]
    alone = [p.efficiency * (1 + p.all_reduce_seconds / p.gemm_seconds) for p in points]
    axes.semilogx(nodes, alone, ":", color="#6b9ac4", label="projected: the products alone")
    axes.plot(
        nodes, [point.efficiency for point in points], "o-", color="#26415e", label="projected: a whole step"
    )
    if too_small := [(point.nodes, point.efficiency) for point in points if point.memory_used > 1]:
        axes.plot(
            *zip(*too_small, strict=True), "o", color="#26415e", mfc="white", label="the model does not fit"
        )
    runs = [(case.patch.columns * case.patch.rows, case) for case in CALIBRATION if isinstance(case, Gemm)]
    measured = [
        math.prod(case.shape) / (n * DIE.vector.matmul.macs_per_cycle * simulated(case)) for n, case in runs
    ]
    axes.plot(
        [n for n, _ in runs],
        measured,
        "x",
        color="#c44e52",
        label="simulated: the small GEMMs of the calibration",
    )
    named = projection.levels(times, work)
    axes.secondary_xaxis("top").set_xticks([level.nodes for level in named.values()], list(named))
    title = f"{work.parameters:.3g} weights in {work.format}, {work.width:,} wide, batch {work.batch:,}"
    axes.set(xlabel="nodes", ylabel="share of peak", ylim=(0, 1.03), title=title)
    axes.legend(loc="lower center")
    return save_chart(figure, path)
