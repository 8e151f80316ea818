"""The read half of an AXI4 master: the AR and R channels."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.hdl import ShapeLike
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ..common import axi
from .ordering import PAGE_OFFSET_BITS

DATA_BYTES = (16, 32, 64, 128)
"""The widths of AXI4's data bus at which a whole page fits in one burst, of at most 256 beats."""


def read_request_layout(*, address_bits: int, length_bits: int, context: ShapeLike) -> data.StructLayout:
    """A read of `length` bytes from `address`: at least one byte, and all in one 4 KiB page.

    `context` is the requester's own, and comes back with every beat.
    """
    return data.StructLayout({"address": address_bits, "length": length_bits, "context": context})


class AxiReader(wiring.Component):
    """Makes one aligned, full-width INCR burst of each request, and passes on its beats.

    Every burst has ID 0, so AXI returns them in order and a FIFO can hold their contexts. A request reaches
    AR in the next cycle, and a beat passes from R to `o` in the same cycle. `i` stalls while AR does, or
    while `bursts` are outstanding. `axi` is driven from registers, as long as `o_room` is.
    """

    i: stream.Interface
    """Of `request`, a `read_request_layout`. Any bits of its address above `address_bits` are dropped."""
    o: stream.Interface
    """A beat: its `data`, whether it `failed`, its `index` in the burst, whether it is the burst's `last`,
    and the request's `context`. It has no `ready`, and is valid only with `o_room`."""
    o_room: Signal
    """The user can take a beat in this cycle. It must not depend on `o`."""
    axi: axi.ReadChannels
    """To the memory, with `address_bits` and `data_bytes`."""
    finished: Signal
    """The oldest burst's last beat is on `o`."""
    idle: Signal
    """No burst is outstanding."""

    def __init__(
        self, request: data.StructLayout, *, address_bits: int, data_bytes: int, bursts: int
    ) -> None:
        if bursts < 1:
            raise ValueError(f"bursts must be at least 1, not {bursts}")
        if data_bytes not in DATA_BYTES:
            raise ValueError(f"data_bytes must be one of {DATA_BYTES}, not {data_bytes}")
        self._bursts = bursts
        self._context_bits = request["context"].width
        self._offset_bits = exact_log2(data_bytes)
        beat = data.StructLayout(
            {
                "data": 8 * data_bytes,
                "failed": 1,
                "index": PAGE_OFFSET_BITS - self._offset_bits,
                "last": 1,
                "context": request["context"].shape,
            }
        )
        channels = axi.read_members(address_bits=address_bits, data_bytes=data_bytes)
        super().__init__(
            {
                "i": In(stream.Signature(request)),
                "o": Out(stream.Signature(beat, always_ready=True)),
                "o_room": In(1),
                "axi": Out(wiring.Signature(channels)),
                "finished": Out(1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.outstanding = outstanding = SyncFIFO(width=self._context_bits, depth=self._bursts)
        self._issue(m, outstanding)
        self._receive(m, outstanding)
        m.d.comb += self.idle.eq(~outstanding.r_rdy)
        return m

    def _issue(self, m: Module, outstanding: SyncFIFO) -> None:
        """The AR channel."""
        bus = self.axi
        request = self.i.payload
        offset_bits = self._offset_bits
        m.d.comb += [
            self.i.ready.eq(outstanding.w_rdy & (~bus.arvalid | bus.arready)),
            outstanding.w_en.eq(self.i.valid & self.i.ready),
            outstanding.w_data.eq(request.context),
            bus.arsize.eq(offset_bits),
            bus.arburst.eq(axi.Burst.INCR),
            bus.arcache.eq(axi.PLAIN_MEMORY),
        ]
        m.d.sync += bus.arvalid.eq(outstanding.w_en | bus.arvalid & ~bus.arready)
        # ARLEN is the number of beats less one, which is the index of the beat that holds the last byte.
        last_byte = request.address[:offset_bits] + request.length - 1
        with m.If(outstanding.w_en):
            m.d.sync += [
                bus.araddr.eq(request.address[offset_bits:] << offset_bits),
                bus.arlen.eq(last_byte[offset_bits:PAGE_OFFSET_BITS]),
            ]

    def _receive(self, m: Module, outstanding: SyncFIFO) -> None:
        """The R channel."""
        bus = self.axi
        beat_index = Signal(len(self.o.payload.index))
        m.d.comb += [
            bus.rready.eq(outstanding.r_rdy & self.o_room),
            self.o.valid.eq(bus.rvalid & bus.rready),
            self.o.payload.eq(
                Cat(bus.rdata, axi.failed(bus.rresp), beat_index, bus.rlast, outstanding.r_data)
            ),
            self.finished.eq(self.o.valid & bus.rlast),
            outstanding.r_en.eq(self.finished),
        ]
        with m.If(self.o.valid):
            m.d.sync += beat_index.eq(Mux(bus.rlast, 0, beat_index + 1))
