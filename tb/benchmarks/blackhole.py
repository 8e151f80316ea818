"""The `blackhole` preset's cycles against those that Tenstorrent measured on a card.

docs/guides/blackhole.md gives the rules that choose the cases, and that keep the fit apart from the score.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...sim.tools.cache import say
from ...sim.tools.errors import UsageError
from ...sim.tools.progress import step_counter
from .charts.blackhole import plot_errors
from .workloads.card_latencies import Entry, Mechanism, Memory, read_entries
from .workloads.card_transfers import Placement, open_card, place, simulate

FITTED_EVERY = 4
"""The preset was fitted to the first of each four of Blackhole's entries. The others score it."""

# What keeps the run to a few minutes. A multicast counts once for each receiver.
SIZE_STEP = 2
MOST_INITIATORS = 25
MOST_DELIVERIES = 1024
MOST_BYTES = 1 << 20


class Kind(Enum):
    """A group of cases, with its name in the plot."""

    READ = "L1 reads"
    WRITE = "L1 writes"
    DRAM_READ = "DRAM reads"
    DRAM_WRITE = "DRAM writes"
    MULTICAST = "multicasts"
    LINKED_MULTICAST = "linked multicasts"
    ALL_TO_ALL = "all to all"
    RIVAL_MULTICASTS = "rival multicasts, not scored"
    """Several cores multicast through the same routers. A card settles that by random back-off."""


class Case(NamedTuple):
    """One entry at one size."""

    entry: Entry
    placement: Placement
    size: int
    fitted: bool

    @property
    def kind(self) -> Kind:
        entry = self.entry
        if entry.memory is not Memory.L1:
            return Kind.DRAM_READ if entry.reads else Kind.DRAM_WRITE
        if len(self.placement.initiators) > 1:
            return Kind.RIVAL_MULTICASTS if entry.multicasts else Kind.ALL_TO_ALL
        if entry.multicasts:
            return Kind.MULTICAST if entry.mechanism is Mechanism.MULTICAST else Kind.LINKED_MULTICAST
        return Kind.READ if entry.reads else Kind.WRITE

    @property
    def is_scored(self) -> bool:
        return not self.fitted and self.kind is not Kind.RIVAL_MULTICASTS


def choose_cases(entries: Sequence[Entry]) -> Iterator[Case]:
    """Each that is cheap enough to simulate, whatever was measured."""
    for number, entry in enumerate(entries):
        placement = place(entry)
        if not placement or len(placement.initiators) > MOST_INITIATORS:
            continue
        deliveries = len(placement.initiators) * placement.repeats * max(len(placement.peers), 1)
        for size in list(entry.cycles)[::SIZE_STEP]:
            if deliveries <= MOST_DELIVERIES and deliveries * size <= MOST_BYTES:
                yield Case(entry, placement, size, fitted=number % FITTED_EVERY == 0)


def _run(cases: Sequence[Case]) -> Iterator[tuple[Case, float]]:
    """Each case with its signed relative error. Each runs on the least grid that has its cores."""

    def grid_of(case: Case) -> tuple[int, int]:
        return case.placement.grid

    for grid, group in groupby(step_counter(sorted(cases, key=grid_of), "blackhole"), grid_of):
        with open_card(grid) as device:
            for case in group:
                cycles = simulate(device, case.entry, case.placement, case.size)
                yield case, cycles / case.entry.cycles[case.size] - 1


def _summarise(name: str, errors: Sequence[float]) -> dict[str, float]:
    figures = {f"blackhole_{name}_cases": float(len(errors))}
    if errors:
        figures[f"blackhole_{name}_median_error"] = float(np.median(np.abs(errors)))
        figures[f"blackhole_{name}_p90_error"] = float(np.percentile(np.abs(errors), 90))
    return figures


def read_cases(measurements: Path) -> list[Case]:
    """Those of the user's file. Raises `UsageError` unless some can be scored."""
    cases = list(choose_cases(read_entries(measurements)))
    if not any(case.is_scored for case in cases):
        raise UsageError(f"{measurements}: it has no case to score, apart from those that are for the fit")
    return cases


def measure(folder: Path, cases: Sequence[Case]) -> dict[str, float]:
    results = list(_run(cases))
    held_out: dict[Kind, list[float]] = defaultdict(list)
    for case, error in results:
        if not case.fitted:
            held_out[case.kind].append(error)
    scored = [error for case, error in results if case.is_scored]
    by_kind = {kind: held_out[kind] for kind in Kind if kind in held_out}

    figures = _summarise("noc", scored)
    figures |= _summarise("fitted", [error for case, error in results if case.fitted])
    figures |= _summarise("with_rivals", [error for errors in by_kind.values() for error in errors])
    for kind, errors in by_kind.items():
        figures |= _summarise(kind.name.lower(), errors)
    labelled = {kind.value: errors for kind, errors in by_kind.items()}
    say(f"Plotted the errors in {plot_errors(labelled, scored, folder / 'blackhole-errors.png')}")
    return figures
