"""Compares what a multicast claims to reach with what it does."""

from typing import NamedTuple

from ....hw.tensix.grid.floorplan import Floorplan, Place
from ....hw.tensix.isa import Control, Processor
from ....hw.tensix.noc_ports import NOC_ADDRESS
from ..machine.calls import Call
from ..machine.history import CoreHistory


class Rectangle(NamedTuple):
    cores: set[Place]
    """The logical cores in it."""
    wraps: bool
    """Whether it wraps round the torus."""


class MulticastReach(NamedTuple):
    claimed: int | None
    """Its `num_dests`, if that call is still in the history."""
    cores: int
    """How many it does reach."""
    leaves_sender_out: bool
    wraps: bool
    """Whether its rectangle wraps round the torus."""


def _ring(first: int, last: int, size: int) -> set[int]:
    """The coordinates from `first` to `last`, on a ring of `size`."""
    return {(first + step) % size for step in range((last - first) % size + 1)}


def rectangle(plan: Floorplan, call: Call) -> Rectangle:
    remote = NOC_ADDRESS.from_bits(call.held)
    corners = [(remote.start_x, remote.start_y), (remote.x, remote.y)]
    if call.noc:  # NoC 1 runs the other way.
        corners.reverse()
    (x0, y0), (x1, y1) = corners
    xs = _ring(x0, x1, plan.columns)
    ys = _ring(y0, y1, plan.rows)
    return Rectangle({core for core, (x, y) in plan.cores.items() if x in xs and y in ys}, x0 > x1 or y0 > y1)


def reach(history: CoreHistory, processor: Processor, call: Call) -> MulticastReach:
    covered, wraps = rectangle(history.machine.floorplan, call)
    left_out = history.core in covered and not call.has("loopback")
    claims = history.calls(processor, Control.DESTS, until=call.cycle)
    return MulticastReach(claims[0].a if claims else None, len(covered) - left_out, left_out, wraps)
