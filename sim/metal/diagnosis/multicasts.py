"""Compares what a multicast claims to reach with what it does."""

from typing import NamedTuple

from ....hw.tensix.isa import Control, Processor
from ....hw.tensix.noc_ports import NOC_ADDRESS
from ..machine.calls import Call
from ..machine.history import CoreHistory


class Reach(NamedTuple):
    claimed: int | None
    """Its `num_dests`, if that call is still in the history."""
    cores: int
    leaves_sender_out: bool
    wraps: bool


def _ring(first: int, last: int, size: int) -> set[int]:
    return {(first + step) % size for step in range((last - first) % size + 1)}


def reach(history: CoreHistory, processor: Processor, call: Call) -> Reach:
    remote, plan = NOC_ADDRESS.from_bits(call.held), history.machine.floorplan
    (x0, y0), (x1, y1) = [(remote.start_x, remote.start_y), (remote.x, remote.y)][:: -1 if call.noc else 1]
    xs, ys = _ring(x0, x1, plan.columns), _ring(y0, y1, plan.rows)
    covered = {core for core, (x, y) in plan.cores.items() if x in xs and y in ys}
    left_out = history.core in covered and not call.has("loopback")
    claims = history.calls(processor, Control.DESTS, until=call.cycle)
    return Reach(claims[0].a if claims else None, len(covered) - left_out, left_out, x0 > x1 or y0 > y1)
