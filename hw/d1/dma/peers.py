"""Remembers which nodes a node's transfers have involved, so that software can wait for them all."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...noc.link.flit import COORDINATE, COORDINATE_BITS, RECTANGLE
from .packets import TRANSFER
from .transfer_check import other_nodes

PEERS = data.StructLayout({"in_row": RECTANGLE, "elsewhere": RECTANGLE})
"""What `dma_peers` gives. An empty rectangle has its corners swapped, as far apart as they go."""

_FAR = (1 << COORDINATE_BITS) - 1
_NONE: Any = {name: {"x0": _FAR, "y0": _FAR} for name in PEERS.members}


class Peers(wiring.Component):
    """Two bounding boxes, which grow to hold the other end of each `transfer` that moves bytes.

    A multicast cannot be acknowledged by counting, as its sender does not know how many of its nodes are
    alive. Software does, and asks each. The node's own row has a box to itself, so that multicasts along a
    row and a column do not add up to the whole mesh.
    """

    here: data.View
    valid: Signal
    transfer: data.View
    clear: Signal
    boxes: data.View

    def __init__(self) -> None:
        inputs = {"here": In(COORDINATE), "valid": In(1), "transfer": In(TRANSFER), "clear": In(1)}
        super().__init__({**inputs, "boxes": Out(PEERS, init=_NONE)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        nodes = Signal(RECTANGLE)
        m.d.comb += nodes.eq(other_nodes(self.transfer))
        in_row = (nodes.y0 == self.here.y) & (nodes.y1 == self.here.y)
        moves_bytes = self.valid & self.transfer.bytes.any() & self.transfer.rows.any()
        for box, chosen in ((self.boxes.in_row, in_row), (self.boxes.elsewhere, ~in_row)):
            least = (Mux(nodes[side] < box[side], nodes[side], box[side]) for side in ("x0", "y0"))
            greatest = (Mux(nodes[side] > box[side], nodes[side], box[side]) for side in ("x1", "y1"))
            with m.If(moves_bytes & chosen):
                m.d.sync += box.eq(Cat(*least, *greatest))
        with m.If(self.clear):
            m.d.sync += self.boxes.eq(PEERS.const(_NONE))
        return m
