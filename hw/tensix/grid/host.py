"""One port by which a host reaches the L1 of every core in a grid."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common.sram.protocol import WORD_BYTES, SramInterface, port_signature, request_layout
from ...config import L1_SIZES

CORE_BYTES = L1_SIZES[-1]
"""Core n's L1 starts at n times this, with the cores numbered row by row."""
MAX_OUTSTANDING = 7

_REQUEST = request_layout(WORD_BYTES)
_OFFSET_BITS = exact_log2(CORE_BYTES)


class HostSwitch(wiring.Component):
    """An address decoder, from the host's port to the cores'. It adds a cycle to a request.

    It takes a request a cycle while they are for one core, and waits for all that core's responses before it
    turns to another. So responses stay in order with no reorder buffer.
    """

    host: SramInterface
    """An 8-byte port, with `CORE_BYTES` of addresses for each core."""
    cores: list[SramInterface]
    """To each core's `host`."""
    idle: Signal
    """Every request has had its response."""

    def __init__(self, *, cores: int) -> None:
        port = port_signature(WORD_BYTES)
        super().__init__({"host": In(port), "cores": Out(port).array(cores), "idle": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        request = self.host.request
        response = self.host.response
        m.submodules.queue = queue = SyncFIFO(width=_REQUEST.size, depth=2)
        m.d.comb += [
            queue.w_en.eq(request.valid),
            queue.w_data.eq(request.payload),
            request.ready.eq(queue.w_rdy),
        ]

        # An address beyond the last core goes whole to core 0, whose L1 refuses it.
        oldest = _REQUEST(queue.r_data)
        core_number = oldest.address[_OFFSET_BITS:]
        in_range = Signal()
        target = Signal(range(max(len(self.cores), 2)))
        forwarded = Signal(_REQUEST)
        m.d.comb += [
            in_range.eq(core_number < len(self.cores)),
            target.eq(Mux(in_range, core_number, 0)),
            forwarded.eq(oldest),
            forwarded.address.eq(Mux(in_range, oldest.address[:_OFFSET_BITS], oldest.address)),
        ]

        selected = Signal.like(target)  # The core that the port is switched to.
        outstanding = Signal(range(MAX_OUTSTANDING + 1))
        offering = Signal()
        taken = Signal()
        readies = Cat(core.request.ready for core in self.cores)
        m.d.comb += [
            offering.eq(queue.r_rdy & (target == selected) & (outstanding != MAX_OUTSTANDING)),
            taken.eq(offering & readies.bit_select(selected, 1)),
            queue.r_en.eq(taken),
            self.idle.eq(~queue.r_rdy & (outstanding == 0)),
        ]
        m.d.sync += outstanding.eq(outstanding + taken - (response.valid & response.ready))
        with m.If(queue.r_rdy & (outstanding == 0)):
            m.d.sync += selected.eq(target)

        for number, core in enumerate(self.cores):
            m.d.comb += [
                core.request.valid.eq(offering & (selected == number)),
                core.request.payload.eq(forwarded),
                core.response.ready.eq(response.ready),
            ]
        with m.Switch(selected):
            for number, core in enumerate(self.cores):
                with m.Case(number):
                    m.d.comb += [
                        response.valid.eq(core.response.valid),
                        response.payload.eq(Value.cast(core.response.payload)),
                    ]
        return m
