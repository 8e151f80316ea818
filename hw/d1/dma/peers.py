"""Remembers which nodes and DRAM ports a node's transfers have involved, so that software can await all."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...noc.link.flit import COORDINATE, COORDINATE_BITS, RECTANGLE
from .packets import DRAM_ROWS, TRANSFER
from .transfer_check import named_port, other_nodes

PEERS = data.StructLayout({"in_row": RECTANGLE, "elsewhere": RECTANGLE})
"""What `dma_peers` gives: the peers within this node's row, and the rest."""

_LARGEST = (1 << COORDINATE_BITS) - 1
_EMPTY_BOX = RECTANGLE.const({"x0": _LARGEST, "y0": _LARGEST, "x1": 0, "y1": 0})
"""Its corners are swapped, as far apart as they go, so the first rectangle to be added replaces it."""
_NO_PEERS = PEERS.const({"in_row": _EMPTY_BOX, "elsewhere": _EMPTY_BOX})


class Peers(wiring.Component):
    """Two bounding boxes, which grow to hold the other end of each transfer that moves bytes.

    A multicast cannot be acknowledged by counting, as its sender does not know how many of its nodes are
    alive. Software does, and asks each. The node's own row has a box to itself, so that multicasts along a
    row and a column do not add up to the whole mesh.

    A transfer to or from DRAM is in neither box. It sets its port's bit in `ports`.
    """

    here: data.View
    """This node's `COORDINATE`."""
    valid: Signal
    """`transfer` is starting. It is in the boxes from the next cycle."""
    transfer: data.View
    """A `TRANSFER`."""
    clear: Signal
    """Empties both boxes. It wins over `valid`."""
    boxes: data.View
    """The `PEERS`."""
    clear_ports: Signal
    """Zeroes `ports`. It wins over `valid`."""
    ports: Signal
    """A bit for each row whose DRAM port has been used."""

    def __init__(self) -> None:
        super().__init__(
            {
                "here": In(COORDINATE),
                "valid": In(1),
                "transfer": In(TRANSFER),
                "clear": In(1),
                "boxes": Out(PEERS, init=_NO_PEERS),
                "clear_ports": In(1),
                "ports": Out(DRAM_ROWS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        nodes = Signal(RECTANGLE)
        m.d.comb += nodes.eq(other_nodes(self.transfer))
        in_row = (nodes.y0 == self.here.y) & (nodes.y1 == self.here.y)
        moves_bytes = self.valid & self.transfer.bytes.any() & self.transfer.rows.any()
        with_dram = self.transfer.dram.any()
        for box, selected in ((self.boxes.in_row, in_row), (self.boxes.elsewhere, ~in_row)):
            least = [Mux(nodes[edge] < box[edge], nodes[edge], box[edge]) for edge in ("x0", "y0")]
            greatest = [Mux(nodes[edge] > box[edge], nodes[edge], box[edge]) for edge in ("x1", "y1")]
            with m.If(moves_bytes & ~with_dram & selected):
                m.d.sync += box.eq(Cat(*least, *greatest))
        with m.If(self.clear):
            m.d.sync += self.boxes.eq(_NO_PEERS)

        with m.If(self.clear_ports):
            m.d.sync += self.ports.eq(0)
        with m.Elif(moves_bytes):
            m.d.sync += self.ports.eq(self.ports | named_port(self.transfer))
        return m
