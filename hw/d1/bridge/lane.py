"""The read or the write half of the host bridge, which tracks its outstanding beats."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common.axi import Response
from ...common.sram.protocol import Fault
from ...common.stream_fifo import RamFifo, StreamFifo
from ...config import LINE_BYTES, NODE_ADDRESS_BITS, BridgeConfig
from ...noc.link.flit import COORDINATE_BITS
from ..scalar.ports import pulse
from .bursts import beat_layout
from .registers import is_own

LINE_SHIFT = exact_log2(LINE_BYTES)
REGISTER_BASE = 1 << (NODE_ADDRESS_BITS - 1)
"""Where the control registers start, within a node's addresses."""
RESPONSE = data.StructLayout({"fault": Fault, "data": 8 * LINE_BYTES})
"""A node's response to one request."""


def address_layout(config: BridgeConfig) -> data.StructLayout:
    """An AXI address."""
    return data.StructLayout(
        {
            "byte": LINE_SHIFT,
            "line": NODE_ADDRESS_BITS - 1 - LINE_SHIFT,
            "register": 1,  # The node's control registers, rather than its SRAM.
            "x": config.column_bits,
            "y": config.row_bits,
        }
    )


class Lane(wiring.Component):
    """Offers a `request` for each beat of `i` that leads to a node, and gives every beat's result in order.

    One node's responses of one kind keep their order, and no others do. So a beat for another node, or
    for its other address space, waits until all before it are answered, and no reorder buffer is needed.
    Up to `config.beats` are in flight, each with room reserved for its response.
    """

    columns: Signal
    """The mesh's width. A beat for a node beyond the mesh gets DECERR, and makes no request."""
    rows: Signal
    """The mesh's height."""
    i: stream.Interface
    """Of `beat_layout`."""
    request: stream.Interface
    """Of `address_layout`. It is taken in the same cycle as its beat."""
    local: Signal
    """That request is for the bridge's own registers, which are a target apart."""
    response: stream.Interface
    """Of `RESPONSE`: one for each request, with no back-pressure."""
    o: stream.Interface
    """Each beat's `id`, `last` and `resp`; and for a read its `data`, which is zero if it failed."""
    empty: Signal
    """No beat is in flight."""

    def __init__(self, config: BridgeConfig, *, reads: bool) -> None:
        self._config = config
        self._reads = reads
        self._data_field = {"data": 8 * config.data_bytes} if reads else {}
        result = data.StructLayout({"id": config.id_bits, "last": 1, "resp": Response, **self._data_field})
        super().__init__(
            {
                "columns": In(COORDINATE_BITS),
                "rows": In(COORDINATE_BITS),
                "i": In(stream.Signature(beat_layout(config))),
                "request": Out(stream.Signature(address_layout(config))),
                "local": Out(1),
                "response": In(pulse(RESPONSE)),
                "o": Out(stream.Signature(result)),
                "empty": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        depth = self._config.beats
        # Every beat, until its result is given. `error` is OKAY if the beat made a request.
        beat = data.StructLayout({"id": self._config.id_bits, "last": 1, "error": Response})
        m.submodules.beats = beats = StreamFifo(beat, depth=depth)
        # Every request, until its response comes. The other two hold no more than `beats`, so never overflow.
        request = data.StructLayout({"byte": LINE_SHIFT})
        m.submodules.outstanding = outstanding = StreamFifo(request, depth=depth)
        # Every response, cut to the width of the bus, until its result is given.
        response = data.StructLayout({"fault": Fault, **self._data_field})
        if self._reads:
            responses = RamFifo(response, depth=depth, purpose="read_data_ram")
        else:
            responses = StreamFifo(response, depth=depth)
        m.submodules.responses = responses

        self._issue(m, beats.i, outstanding)
        self._collect(m, outstanding.o, responses.i)
        self._complete(m, beats.o, responses.o)
        return m

    def _issue(self, m: Module, beats: stream.Interface, outstanding: StreamFifo) -> None:
        """Decodes a beat's address, and makes its request unless it is in error."""
        beat = self.i.payload
        address = self.request.payload
        error = beats.payload.error
        m.d.comb += [address.eq(beat.address), self.local.eq(is_own(beat.address))]
        with m.If((address.x >= self.columns) | (address.y >= self.rows)):
            m.d.comb += error.eq(Response.DECERR)
        with m.Elif(beat.illegal):
            m.d.comb += error.eq(Response.SLVERR)

        target = Cat(self.local, address.register, address.x, address.y)
        outstanding_target = Signal(len(target))
        needs_request = error == Response.OKAY
        stays_in_order = ~outstanding.o.valid | (target == outstanding_target)
        requested = outstanding.i.valid
        m.d.comb += [
            self.request.valid.eq(self.i.valid & beats.ready & needs_request & stays_in_order),
            requested.eq(self.request.valid & self.request.ready),
            outstanding.i.payload.byte.eq(address.byte),
            self.i.ready.eq(Mux(needs_request, requested, beats.ready)),
            beats.valid.eq(self.i.valid & self.i.ready),
            beats.payload.id.eq(beat.id),
            beats.payload.last.eq(beat.last),
        ]
        with m.If(requested):
            m.d.sync += outstanding_target.eq(target)

    def _collect(self, m: Module, outstanding: stream.Interface, responses: stream.Interface) -> None:
        """Pairs a response with the oldest request, and keeps the word of the line that it asked for."""
        response = self.response.payload
        m.d.comb += [
            outstanding.ready.eq(self.response.valid),
            responses.valid.eq(self.response.valid & outstanding.valid),
            responses.payload.fault.eq(response.fault),
        ]
        if self._reads:
            data_bytes = self._config.data_bytes
            word = outstanding.payload.byte[exact_log2(data_bytes) :]
            m.d.comb += responses.payload.data.eq(response.data.word_select(word, 8 * data_bytes))

    def _complete(self, m: Module, beats: stream.Interface, responses: stream.Interface) -> None:
        """Gives the oldest beat's result, once it has the response that it needs."""
        beat = beats.payload
        response = responses.payload
        result = self.o.payload
        requested = beat.error == Response.OKAY
        m.d.comb += [
            self.empty.eq(~beats.valid),
            self.o.valid.eq(beats.valid & (~requested | responses.valid)),
            beats.ready.eq(self.o.valid & self.o.ready),
            responses.ready.eq(beats.ready & requested),
            result.id.eq(beat.id),
            result.last.eq(beat.last),
        ]
        with m.If(~requested):
            m.d.comb += result.resp.eq(beat.error)
        with m.Elif(response.fault == Fault.NONE):
            if self._reads:
                m.d.comb += result.data.eq(response.data)
        with m.Else():
            no_such_address = response.fault == Fault.OUT_OF_RANGE
            m.d.comb += result.resp.eq(Mux(no_such_address, Response.DECERR, Response.SLVERR))
