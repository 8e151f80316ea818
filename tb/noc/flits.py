"""Flits, faults and counters as a testbench sees them, by their ports' names."""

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
    """Noise fills even the fields that a local input must overwrite."""
    widths = {"data": 8 * config.data_bytes, "header": config.header_bits, "birth": TIME_BITS}
    widths |= {"source_x": COORDINATE_BITS, "source_y": COORDINATE_BITS}
    flit = {field: random.getrandbits(width) for field, width in widths.items()}
    flit |= dict(zip(_CORNERS, rectangle, strict=True)) | {"skip_source": 0}
    return flit | ({"channel": channel} if config.classes > 1 else {})


def rectangle_of(flit: Beat) -> Rectangle:
    return Rectangle(*(flit[corner] for corner in _CORNERS))


def flow_of(flit: Beat) -> tuple[Node, int]:
    """Its source and class. A flow keeps its order."""
    return (flit["source_x"], flit["source_y"]), flit.get("channel", 0)


def fault_of(cause: int, port: Direction, flit: Beat) -> Beat:
    return {"cause": cause, "port": int(port)} | {field: flit[field] for field in _REPORTED}


def read_fault(rig: Rig[Any], name: str) -> Beat:
    """With no fault, only the cause has a meaning."""
    cause = rig.read(f"{name}_cause")
    fields = ("port", *_REPORTED) if cause != NONE else ()
    return {"cause": cause} | {field: rig.read(f"{name}_{field}") for field in fields}


def counters(value: int) -> list[int]:
    return unpack(value, COUNTER_BITS, len(Direction)).tolist()
