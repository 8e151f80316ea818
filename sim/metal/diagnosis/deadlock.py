"""Sorts the waits of a run that has not finished, so that the root causes come first and stand out.

Each wait may name the processor that would end it, which makes a wait-for graph for each core. A wait is a
root cause if it is on a cycle, or if what it waits for has exited. The others only follow from one.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ....hw.tensix.grid.floorplan import Place
from ....hw.tensix.isa import DATA_MOVERS, Processor
from ...runtime.words import MAX_LISTED
from ..machine.history import CoreHistory
from .waits import Blame, Loops, Wait, describe, has_returned
from .words import name_cores

MAX_LINES = 24
MAX_VARIANTS = 4
"""The lines for one place in the source, where the numbers differ from core to core."""
_PIPELINE = (Processor.NCRISC, Processor.UNPACK, Processor.MATH, Processor.PACK, Processor.BRISC)


def _waits_within_kernel(wait: Wait) -> bool:
    """Whether it waits for the tile engine, and so for another processor of the same kernel."""
    return wait.processor not in DATA_MOVERS and wait.peer is not None and wait.blame == Blame.CERTAIN


def _chain(waits: Mapping[Processor, Wait], start: Processor, *, within_kernel: bool) -> list[Processor]:
    """`start`, whom it waits for, and so on, up to a processor that waits for none or for an earlier one."""
    chain = [start]
    while (peer := waits[chain[-1]].peer) is not None and peer in waits and peer not in chain:
        if within_kernel and not _waits_within_kernel(waits[chain[-1]]):
            break
        chain.append(peer)
    return chain


def _core_waits(history: CoreHistory, loops: Loops, *, stuck: bool) -> list[tuple[int, Wait]]:
    """A core's waits, each with its distance from a root cause.

    A compute processor that only waits for another of the same kernel is left out.
    """
    waits = {
        processor: describe(history, processor, loops.get((history.core, processor)), stuck=stuck)
        for processor in history.running()
    }
    shown: dict[tuple[str, str], tuple[int, Wait]] = {}
    for start in waits:
        chain = _chain(waits, start, within_kernel=True)
        last = next((each for each in reversed(chain) if not has_returned(history, each)), chain[-1])
        wait = waits[last]
        onward = _chain(waits, last, within_kernel=False)
        if waits[onward[-1]].peer == last:  # It is on a cycle of the wait-for graph.
            wait = replace(wait, blame=Blame.CERTAIN)
        distance = len(onward) if wait.blame == Blame.FOLLOWS else 0
        shown.setdefault((wait.where, wait.reason), (distance, wait))
    return list(shown.values())


def find_waits(histories: Sequence[CoreHistory], loops: Loops, *, stuck: bool) -> list[Wait]:
    """Every core's waits, the likeliest cause first.

    Among equals, the rarer comes first: one core that differs from the rest is the likelier cause.
    """
    found = [each for history in histories for each in _core_waits(history, loops, stuck=stuck)]
    alike = Counter((wait.where, wait.reason) for _, wait in found)

    def order(each: tuple[int, Wait]) -> tuple[int, ...]:
        distance, wait = each
        return wait.blame, distance, alike[wait.where, wait.reason], _PIPELINE.index(wait.processor)

    return [wait for _, wait in sorted(found, key=order)]


def report(headline: str, waits: Sequence[Wait]) -> str:
    """The message for the waits.

    Cores in the same case share a line, unless they are few and may be the cause.
    """
    groups: dict[tuple[str, str, Blame], list[Place]] = {}
    for wait in waits:
        groups.setdefault((wait.where, wait.reason, wait.blame), []).append(wait.core)
    lines: list[str] = []
    variants: Counter[str] = Counter()
    left_out = 0
    for (where, reason, blame), cores in groups.items():
        variants[where] += 1
        if variants[where] > MAX_VARIANTS or len(lines) >= MAX_LINES:
            left_out += len(cores)
        elif len(cores) <= MAX_LISTED and blame != Blame.FOLLOWS:
            lines += [f"{where} on {name_cores(core)} {reason}" for core in cores]
        else:
            lines.append(f"{where} on {name_cores(*cores)} {reason}")
    more = [f"and {left_out} more, which are in the error's `waits`"] if left_out else []
    return "\n  ".join([headline, *lines, *more])
