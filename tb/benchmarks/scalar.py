"""Instructions a cycle of whole programs on the default core and its SRAM, and where the other slots went."""

from collections import Counter
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...hw.config import ScalarConfig
from ...hw.riscv.isa import Unit
from ...sim.d1.build import SOFTWARE, build
from ...sim.d1.machine.base import Watchers
from ...sim.d1.machine.outcome import Outcome
from ...sim.d1.scalar import run
from ...sim.programs.disassembler import identify
from ...sim.tools.cache import say
from ...sim.tools.errors import ToolError
from .charts.stalls import plot_slots

CONFIG = ScalarConfig()
PROGRAMS = sorted(SOFTWARE.glob("benchmarks/scalar/*.c"))
PEAK = SOFTWARE / "benchmarks/scalar/peak.S"


def bound(config: ScalarConfig, mix: Counter[Unit], threads: int) -> float:
    """The IPC at which the busiest kind of unit would never rest, whatever depends on what."""
    cycles = (
        mix.total() / min(config.issue_width, threads * config.thread_width),
        mix[Unit.ALU] / config.integer_units,
        mix[Unit.MEMORY] / min(config.memory_ports, threads),
        mix[Unit.BRANCH] + mix[Unit.SYSTEM],
        mix[Unit.MULTIPLY] + mix[Unit.DIVIDE],
    )
    return mix.total() / max(cycles)


def profile(source: Path, threads: int, config: ScalarConfig = CONFIG) -> tuple[Outcome, float]:
    """A run at -O2, from the first instruction to the last, and its `bound`."""
    words: list[NDArray[Any]] = []
    watchers = Watchers(trace=lambda retired, _: words.append(retired[0]["instruction"].copy()))
    outcome = run(build([source], config, threads=threads), config, threads=threads, watchers=watchers)
    if outcome.status:
        raise ToolError(f"{source.name}: {outcome.failure or f'exit status {outcome.status}'}")
    mix: Counter[Unit] = Counter()
    for word, count in zip(*np.unique(np.concatenate(words), return_counts=True), strict=True):
        if row := identify(int(word)):
            mix[row.unit] += int(count)
    return outcome, bound(config, mix, threads)


def measure(folder: Path) -> dict[str, float]:
    peak = profile(PEAK, 4)
    panels = {
        name: {source.stem: profile(source, threads) for source in PROGRAMS}
        for name, threads in (("4_threads", 4), ("1_thread", 1))
    }
    figures = {"scalar_ipc_peak": peak[0].ipc}
    for name, runs in panels.items():
        figures[f"scalar_ipc_{name}"] = geometric_mean(outcome.ipc for outcome, _ in runs.values())
        figures[f"scalar_bound_{name}"] = geometric_mean(limit for _, limit in runs.values())
    for name, runs in panels.items():
        for program, (outcome, limit) in runs.items():
            figures[f"scalar_{program}_ipc_{name}"] = outcome.ipc
            figures[f"scalar_{program}_bound_{name}"] = limit
    four, one = panels.values()
    chart = plot_slots(
        {"four threads": {**four, "peak": peak}, "one thread": one}, folder / "scalar_slots.png"
    )
    say(f"Chart: {chart}")
    return figures
