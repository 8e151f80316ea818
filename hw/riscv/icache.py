"""The instruction cache."""

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import data, enum, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ..common.shared import shared
from ..common.sram.bank import Bank
from ..common.sram.protocol import Fault, Op, SramInterface, port_signature
from ..config import LINE_BYTES


class RefillState(enum.Enum, shape=2):
    IDLE = 0
    REQUEST = 1
    WAIT = 2


class InstructionCache(wiring.Component):
    """A direct-mapped cache of 64-byte lines, with one miss outstanding. A lookup takes one cycle.

    Lookups go on during a refill (hit under miss). Tags and data share one single-ported bank, so the
    cycle in which a line is written has no lookup. The cache is not coherent: it sees stores only after
    a `flush`. A line for which memory reports a fault reads as zeros, which are illegal instructions.
    """

    read: Signal
    """Starts a lookup of `next_address`."""
    next_address: Signal
    """A byte address. The offset within its line is ignored."""
    hit: Signal
    """In the cycle after `read`: the line is in the cache."""
    line: Signal
    """The line, if `hit`."""
    refill: Signal
    """Fetches the line that missed. Raise it in the cycle of the answer, and only while not `busy`."""
    busy: Signal
    """A refill is outstanding."""
    filled: Signal
    """The refill's line arrives in this cycle. A lookup that starts in it gets no answer."""
    flush: Signal
    """Invalidates every line, and any that is on its way."""
    memory: SramInterface
    """Where refills read from, a line at a time."""

    def __init__(self, *, size: int, address_bits: int) -> None:
        self._lines = size // LINE_BYTES
        super().__init__(
            {
                "read": In(1),
                "next_address": In(address_bits),
                "hit": Out(1),
                "line": Out(8 * LINE_BYTES),
                "refill": In(1),
                "busy": Out(1),
                "filled": Out(1),
                "flush": In(1),
                "memory": Out(port_signature(LINE_BYTES)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        offset_bits = exact_log2(LINE_BYTES)
        index_bits = exact_log2(self._lines)
        tag_bits = len(self.next_address) - offset_bits - index_bits
        address_layout = data.StructLayout({"offset": offset_bits, "index": index_bits, "tag": tag_bits})
        row_layout = data.StructLayout({"line": len(self.line), "tag": tag_bits})
        bank = Bank(rows=self._lines, width=row_layout.size, mask_bits=1, purpose="icache_ram")
        m.submodules.lines = shared(bank)
        # The valid bits are flip-flops, so that a flush or a reset clears them all in one cycle.
        valid = Signal(self._lines)

        lookup_address = Signal(address_layout)
        with m.If(self.read):
            m.d.sync += lookup_address.eq(self.next_address)
        row = row_layout(bank.read_data)
        m.d.comb += [
            self.line.eq(row.line),
            self.hit.eq(valid.bit_select(lookup_address.index, 1) & (row.tag == lookup_address.tag)),
        ]

        miss_address = Signal(address_layout)
        self._refill(m, lookup_address, miss_address, valid)
        response = self.memory.response.payload
        m.d.comb += [
            bank.enable.eq(self.read | self.filled),
            bank.write.eq(self.filled),
            bank.mask.eq(1),
            bank.row.eq(Mux(self.filled, miss_address.index, address_layout(self.next_address).index)),
            bank.write_data.eq(Cat(Mux(response.fault == Fault.NONE, response.data, 0), miss_address.tag)),
        ]
        return m

    def _refill(self, m: Module, lookup_address: data.View, miss_address: data.View, valid: Signal) -> None:
        """Requests the line that missed, and keeps `miss_address` and the `valid` bits."""
        request = self.memory.request
        response = self.memory.response
        state = Signal(RefillState)
        stale = Signal()  # There has been a flush since the refill started.
        line_address = Cat(Const(0, len(miss_address.offset)), miss_address.index, miss_address.tag)
        m.d.comb += [
            self.busy.eq(state != RefillState.IDLE),
            request.valid.eq(state == RefillState.REQUEST),
            request.payload.op.eq(Op.READ),
            request.payload.address.eq(line_address),
            response.ready.eq(1),
            self.filled.eq(response.valid),
        ]

        with m.If(self.refill):
            m.d.sync += [miss_address.eq(lookup_address), state.eq(RefillState.REQUEST), stale.eq(0)]
        with m.If(request.valid & request.ready):
            m.d.sync += state.eq(RefillState.WAIT)
        with m.If(self.filled):
            m.d.sync += [state.eq(RefillState.IDLE), valid.bit_select(miss_address.index, 1).eq(~stale)]
        # A line on its way may have been read before the stores that the flush is for.
        with m.If(self.flush):
            m.d.sync += [valid.eq(0), stale.eq(1)]
