"""Turns the NoCs' writes into AXI bursts, and makes every reply that carries no data."""

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from ...common import axi
from ...config import LINE_BYTES
from ...dram.writer import AxiWriter, write_request_layout
from ..torus.packet import REMOTE_ADDRESS_BITS, Kind, Status
from ..torus.replies import drive_reply_header, needs_reply
from .intake import MESSAGE, REQUEST_CONTEXT

AXI_WRITE = write_request_layout(
    address_bits=REMOTE_ADDRESS_BITS, data_bytes=LINE_BYTES, context=REQUEST_CONTEXT
)


def _is_accepted_write(context: Value) -> Value:
    header = REQUEST_CONTEXT(context).header
    return (header.kind == Kind.WRITE) & (header.status == Status.OK)


class Writer(wiring.Component):
    """Makes a one-beat AXI burst of each accepted write, and offers any reply in the cycle after B has come.

    Any other request only waits its turn for a reply, so that a refused `last` flit never overtakes the rest
    of its transfer. `i` stalls while AW or W does, or while `depth` requests are outstanding.
    """

    i: stream.Interface
    """Of `MESSAGE`: every request but the reads that go to memory."""
    o: stream.Interface
    """Of `REQUEST_CONTEXT`: the replies, in order of request."""
    axi: axi.WriteChannels
    """To the memory, driven from registers."""
    finished: Signal
    """The oldest write's response is being taken from B."""
    idle: Signal
    """No request is outstanding, and nothing waits on `o`."""

    def __init__(self, *, address_bits: int, depth: int) -> None:
        self._address_bits = address_bits
        self._depth = depth
        channels = axi.write_members(address_bits=address_bits, data_bytes=LINE_BYTES)
        super().__init__(
            {
                "i": In(stream.Signature(MESSAGE)),
                "o": Out(stream.Signature(REQUEST_CONTEXT)),
                "axi": Out(wiring.Signature(channels)),
                "finished": Out(1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.master = master = AxiWriter(
            AXI_WRITE, address_bits=self._address_bits, depth=self._depth, is_write=_is_accepted_write
        )
        wiring.connect(m, master.axi, wiring.flipped(self.axi))
        request = self.i.payload
        header = request.context.header
        length = header.length[: AXI_WRITE["length"].width]  # The intake refuses a write of more than a line.
        m.d.comb += [
            master.i.valid.eq(self.i.valid),
            master.i.payload.eq(Cat(header.address, length, request.data, request.context)),
            self.i.ready.eq(master.i.ready),
            self.finished.eq(master.finished),
        ]

        completed = Signal(REQUEST_CONTEXT)
        m.d.comb += completed.eq(master.o.payload.context)
        with m.If(master.o.payload.failed):
            m.d.comb += completed.header.status.eq(Status.BUS_ERROR)

        # Two slots pass a reply a cycle, and keep BREADY from depending on the NoC's `ready`.
        m.submodules.replies = replies = SyncFIFO(width=REQUEST_CONTEXT.size, depth=2)
        m.d.comb += [
            master.o_room.eq(replies.w_rdy),
            replies.w_en.eq(master.o.valid & needs_reply(completed.header)),
            replies.w_data.eq(completed),
            self.o.valid.eq(replies.r_rdy),
            self.o.payload.eq(replies.r_data),
            replies.r_en.eq(self.o.ready),
            self.idle.eq(master.idle & ~replies.r_rdy),
        ]
        drive_reply_header(m, self.o.payload.header, REQUEST_CONTEXT(replies.r_data).header)
        return m
