"""The write half of an AXI4 master: the AW, W and B channels."""

from collections.abc import Callable

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.hdl import ShapeLike
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ..common import axi
from ..common.stream_fifo import RamFifo


def write_request_layout(*, address_bits: int, data_bytes: int, context: ShapeLike) -> data.StructLayout:
    """A write of `length` bytes to `address`, all in one beat and already in their byte lanes of `data`.

    `context` is the requester's own, and comes back when the write completes.
    """
    return data.StructLayout(
        {
            "address": address_bits,
            "length": range(data_bytes + 1),
            "data": 8 * data_bytes,
            "context": context,
        }
    )


def masked_write_layout(*, address_bits: int, data_bytes: int, context: ShapeLike) -> data.StructLayout:
    """Likewise, but of those bytes of the beat at `address` whose bits are set in `mask`."""
    return data.StructLayout(
        {"address": address_bits, "mask": data_bytes, "data": 8 * data_bytes, "context": context}
    )


class AxiWriter(wiring.Component):
    """Makes a one-beat burst with byte strobes of each request, and completes the requests in order.

    Every burst has ID 0, so AXI responds in order and a FIFO can hold their contexts. A request reaches AW
    and W in the next cycle, and completes in the cycle that B comes. `i` stalls while AW or W does, or while
    `depth` requests are outstanding. `axi` is driven from registers, as long as `o_room` is.

    `is_write` tells from a context's bits whether its request goes on the bus. One that does not still
    completes in its turn, which lets a user refuse a request without overtaking the writes before it.
    """

    i: stream.Interface
    """Of `request`, in either layout above. Any bits of its address above `address_bits` are dropped."""
    o: stream.Interface
    """A completion: whether the write `failed`, and the request's `context`. It has no `ready`, and is valid
    only with `o_room`."""
    o_room: Signal
    """The user can take a completion in this cycle. It must not depend on `o`."""
    axi: axi.WriteChannels
    """To the memory, with `address_bits`, and as wide as the request's `data`."""
    finished: Signal
    """The completion on `o` is of a request that went on the bus."""
    idle: Signal
    """No request is outstanding."""

    def __init__(
        self, request: data.StructLayout, *, address_bits: int, depth: int, is_write: Callable[[Value], Value]
    ) -> None:
        if depth < 2 or depth.bit_count() != 1:
            raise ValueError(f"depth must be a power of two and at least 2, not {depth}")
        self._depth = depth
        self._is_write = is_write
        self._context_bits = request["context"].width
        self._data_bytes = request["data"].width // 8
        completion = data.StructLayout({"failed": 1, "context": request["context"].shape})
        channels = axi.write_members(address_bits=address_bits, data_bytes=self._data_bytes)
        super().__init__(
            {
                "i": In(stream.Signature(request)),
                "o": Out(stream.Signature(completion, always_ready=True)),
                "o_room": In(1),
                "axi": Out(wiring.Signature(channels)),
                "finished": Out(1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        entry = data.StructLayout({"context": self._context_bits})
        m.submodules.outstanding = outstanding = RamFifo(
            entry, depth=self._depth, purpose="write_context_ram"
        )
        self._issue(m, outstanding)
        self._complete(m, outstanding)
        m.d.comb += self.idle.eq(outstanding.empty)
        return m

    def _issue(self, m: Module, outstanding: RamFifo) -> None:
        """The AW and W channels. They start together, and the memory may accept either first."""
        bus = self.axi
        request = self.i.payload
        offset_bits = exact_log2(self._data_bytes)
        aw_free = ~bus.awvalid | bus.awready
        w_free = ~bus.wvalid | bus.wready
        start = Signal()
        m.d.comb += [
            self.i.ready.eq(outstanding.i.ready & aw_free & w_free),
            outstanding.i.valid.eq(self.i.valid & self.i.ready),
            outstanding.i.payload.context.eq(request.context),
            start.eq(outstanding.i.valid & self._is_write(outstanding.i.payload.context)),
            bus.awsize.eq(offset_bits),
            bus.awburst.eq(axi.Burst.INCR),
            bus.awcache.eq(axi.PLAIN_MEMORY),
            bus.wlast.eq(1),
        ]
        m.d.sync += [
            bus.awvalid.eq(start | bus.awvalid & ~bus.awready),
            bus.wvalid.eq(start | bus.wvalid & ~bus.wready),
        ]
        if "mask" in request.shape().members:
            strobes = request.mask
        else:
            all_lanes = Const((1 << self._data_bytes) - 1)
            first_lanes = ~(all_lanes << request.length)[: self._data_bytes]  # `length` ones, from lane 0.
            strobes = first_lanes << request.address[:offset_bits]
        with m.If(start):
            m.d.sync += [
                bus.awaddr.eq(request.address[offset_bits:] << offset_bits),
                bus.wdata.eq(request.data),
                bus.wstrb.eq(strobes),
            ]

    def _complete(self, m: Module, outstanding: RamFifo) -> None:
        """The B channel. The oldest request waits for it only if it went on the bus."""
        bus = self.axi
        may_complete = outstanding.o.valid & self.o_room
        on_bus = self._is_write(outstanding.o.payload.context)
        failed = on_bus & axi.failed(bus.bresp)
        m.d.comb += [
            bus.bready.eq(may_complete & on_bus),
            self.finished.eq(bus.bvalid & bus.bready),
            self.o.valid.eq(may_complete & (bus.bvalid | ~on_bus)),
            self.o.payload.eq(Cat(failed, outstanding.o.payload.context)),
            outstanding.o.ready.eq(self.o.valid),
        ]
