"""Helpers with which the network testbenches build flits, and decode flits, faults and counters.

A flit is a `Beat`: a dictionary from the names of its fields to their values. Its destination is a rectangle
of nodes, which is a single node for a unicast.
"""

from random import Random
from typing import Any

from ...hw.config import RouterConfig
from ...hw.noc.link.flit import COORDINATE_BITS, TIME_BITS
from ...hw.noc.topology import Direction
from ...sim.golden.noc.mesh import Node, Rectangle
from ..kit import Beat, Rig, unpack

NONE, OUTSIDE, ASTRAY, OVERFLOW = range(4)
"""The released codes of `fault_cause`."""
COUNTER_BITS = 32

_CORNERS = tuple(f"dest_{corner}" for corner in Rectangle._fields)
_REPORTED = ("source_x", "source_y", *_CORNERS)


def random_flit(random: Random, config: RouterConfig, rectangle: Rectangle, channel: int) -> Beat:
    """A flit for `rectangle`, with random values even in the fields that a local input must overwrite."""
    widths = {"data": 8 * config.data_bytes, "header": config.header_bits, "birth": TIME_BITS}
    widths |= {"source_x": COORDINATE_BITS, "source_y": COORDINATE_BITS}
    flit = {field: random.getrandbits(width) for field, width in widths.items()}
    flit |= dict(zip(_CORNERS, rectangle, strict=True)) | {"skip_source": 0}
    return flit | ({"channel": channel} if config.classes > 1 else {})


def rectangle_of(flit: Beat) -> Rectangle:
    return Rectangle(*(flit[corner] for corner in _CORNERS))


def flow_of(flit: Beat) -> tuple[Node, int]:
    """A flit's flow: its source and class. The flits of one flow must arrive in order."""
    return (flit["source_x"], flit["source_y"]), flit.get("channel", 0)


def fault_of(cause: int, port: Direction, flit: Beat) -> Beat:
    """The fault report expected for `flit` at the input `port`, in the form that `read_fault` returns."""
    return {"cause": cause, "port": int(port)} | {field: flit[field] for field in _REPORTED}


def read_fault(rig: Rig[Any], name: str) -> Beat:
    """Reads the fault report on the ports `<name>_…`. With no fault, only the cause has a meaning."""
    cause = rig.read(f"{name}_cause")
    fields = ("port", *_REPORTED) if cause != NONE else ()
    return {"cause": cause} | {field: rig.read(f"{name}_{field}") for field in fields}


def counters(value: int) -> list[int]:
    """Splits a router's `flits` or `stalls` output into one count for each direction."""
    return unpack(value, COUNTER_BITS, len(Direction)).tolist()
