"""The packer's last stage, which also knows every write that is on its way."""

from amaranth import Array, Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.queue import BypassQueue
from ...common.sram.protocol import Fault, Op, SramInterface, port_signature
from ...config import LINE_BYTES
from ..tile_layout import LINE_BITS, LINE_NUMBER_BITS, OFFSET_BITS
from .walker import DESTINATION

WRITES_AHEAD = 16
"""From their announcement to their commit."""
WRITER_STEPS = 3
"""Of those, the most that have their data: in the skid buffer, on offer, and committed a cycle ago."""
MAX_OUTSTANDING = 7
"""Writes without a response. Keeps the full rate while L1 takes up to five cycles to respond."""


class LineWriter(wiring.Component):
    """Joins each write's destination, which is announced early, to its data, and holds it until L1 takes it.

    The destinations wait in a ring that is also a scoreboard: it finds a read-after-write hazard between two
    tiles by comparing `line` with all of them. The user keeps at most `WRITES_AHEAD` writes on their way.
    """

    announce: stream.Interface
    """Of `DESTINATION`. It has no back-pressure."""
    ends_tile: Signal
    """The writes that have been announced, by this cycle or in it, are now an earlier tile's."""
    line: Signal
    """The number of a line that is to be read."""
    hazard: Signal
    """An earlier tile has yet to write to `line`."""
    i: stream.Interface
    """A line of data for each announcement. `ready` comes from a register."""
    l1: SramInterface
    """A 64-byte port of L1, whose requests come from registers."""
    pending: Signal
    """Some write that was announced has not committed, or has only just."""
    refused: Signal
    """High for a cycle after L1 refuses a write."""
    idle: Signal
    """No data is held, and L1 has answered every write."""

    def __init__(self) -> None:
        super().__init__(
            {
                "announce": In(stream.Signature(DESTINATION, always_ready=True)),
                "ends_tile": In(1),
                "line": In(LINE_NUMBER_BITS),
                "hazard": Out(1),
                "i": In(stream.Signature(LINE_BITS)),
                "l1": Out(port_signature(LINE_BYTES)),
                "pending": Out(1),
                "refused": Out(1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.skid_buffer = skid_buffer = BypassQueue(LINE_BITS, depth=1)
        wiring.connect(m, wiring.flipped(self.i), skid_buffer.i)
        writes = skid_buffer.o
        request = self.l1.request
        response = self.l1.response

        committed = Signal()
        ring = self._keep_ring(m, committed)
        next_sent = Signal(range(WRITES_AHEAD))
        destination = Signal(DESTINATION)
        first_byte = destination.address.offset
        covered = Cat((byte ^ first_byte) & ~destination.last_byte == 0 for byte in range(LINE_BYTES))

        line_number = Signal(LINE_NUMBER_BITS, reset_less=True)
        mask = Signal(LINE_BYTES, reset_less=True)
        content = Signal(LINE_BITS, reset_less=True)
        outstanding = Signal(range(MAX_OUTSTANDING + 1))
        m.d.comb += [
            destination.eq(Array(ring)[next_sent]),
            writes.ready.eq((~request.valid | request.ready) & (outstanding != MAX_OUTSTANDING)),
            request.payload.op.eq(Op.WRITE),
            request.payload.address.eq(line_number << OFFSET_BITS),
            request.payload.mask.eq(mask),
            request.payload.data.eq(content),
            response.ready.eq(1),
            self.idle.eq(~writes.valid & (outstanding == 0) & ~self.refused),
        ]
        m.d.sync += [
            committed.eq(request.valid & request.ready),
            self.refused.eq(response.valid & (response.payload.fault != Fault.NONE)),
            outstanding.eq(outstanding - response.valid),
        ]
        with m.If(writes.valid & writes.ready):
            m.d.sync += [
                request.valid.eq(1),
                line_number.eq(destination.address.line),
                mask.eq(covered),
                content.eq(writes.payload),
                next_sent.eq(next_sent + 1),
                # A response in the same cycle cancels the increment.
                outstanding.eq(outstanding + ~response.valid),
            ]
        with m.Elif(request.ready):
            m.d.sync += request.valid.eq(0)
        return m

    def _keep_ring(self, m: Module, committed: Signal) -> list[Signal]:
        """Returns the ring's entries. The oldest is freed when it has `committed`."""
        ring = [
            Signal(DESTINATION.size, name=f"ring_{slot}", reset_less=True) for slot in range(WRITES_AHEAD)
        ]
        next_announced = Signal(range(WRITES_AHEAD))
        next_committed = Signal(range(WRITES_AHEAD))
        occupied = Signal(WRITES_AHEAD)
        earlier = Signal(WRITES_AHEAD)  # The entry is not of the tile that is being announced.
        filled = Signal(WRITES_AHEAD)
        freed = Signal(WRITES_AHEAD)
        same_line = Cat(DESTINATION(entry).address.line == self.line for entry in ring)
        m.d.comb += [
            filled.eq(self.announce.valid << next_announced),
            freed.eq(committed << next_committed),
            self.hazard.eq((earlier & same_line).any()),
            self.pending.eq(occupied.any()),
        ]
        m.d.sync += [
            next_announced.eq(next_announced + self.announce.valid),
            next_committed.eq(next_committed + committed),
            occupied.eq(occupied & ~freed | filled),
            earlier.eq(earlier & ~freed),
        ]
        with m.If(self.ends_tile):
            m.d.sync += earlier.eq(occupied & ~freed | filled)
        for entry, fills in zip(ring, filled, strict=True):
            with m.If(fills):
                m.d.sync += entry.eq(self.announce.payload)
        return ring
