"""Draws where a block's area goes."""

from pathlib import Path

from matplotlib.figure import Figure

from ...charts import save_chart
from .measure import Report

MOST_BARS = 20


def plot_area(block: str, report: Report, path: Path) -> Path:
    """A bar for each of the largest modules, and one for all the rest. Returns where the picture went."""
    shares = [share for share in report.shares if not share.memory_bits]
    bars = {
        share.module + (f" × {share.instances}" if share.instances > 1 else ""): [share]
        for share in shares[:MOST_BARS]
    }
    if rest := shares[MOST_BARS:]:
        bars[f"{len(rest)} more"] = rest
    logic = [sum(share.logic_um2 for share in bar) for bar in bars.values()]
    registers = [sum(share.registers_um2 for share in bar) for bar in bars.values()]

    figure = Figure(figsize=(9, 1.8 + 0.27 * len(bars)), layout="constrained")
    axes = figure.subplots()
    axes.barh(list(bars), logic, color="#26415e", label="logic")
    ends = axes.barh(list(bars), registers, left=logic, color="#e0a030", label="flip-flops and clock gates")
    fractions = [sum(share.area_um2 for share in bar) / (report.area_um2 or 1) for bar in bars.values()]
    axes.bar_label(ends, [f"{fraction:.1%}" for fraction in fractions], padding=3)
    axes.set_title(f"{block}: {report.area_um2:,.0f} µm² of cells, and {report.memory_bits:,} bits of RAM")
    axes.set_xlabel("µm², before layout")
    axes.margins(x=0.1, y=0.02)
    axes.invert_yaxis()
    figure.legend(loc="outside lower center", ncols=2)
    return save_chart(figure, path, dpi=100)
