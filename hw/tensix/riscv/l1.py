"""A processor's loads, stores and atomics on their way to L1."""

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from ...common.queue import BypassQueue
from ...common.sram.protocol import WORD_BYTES, Fault, Op, SramInterface, port_signature
from ...config import L1_SIZES

MAX_OUTSTANDING = 4
L1_BITS = ceil_log2(max(L1_SIZES))
L1_ADDRESS = data.StructLayout(
    {
        "byte": 2,
        "half": 1,  # Which 32 bits of the port's 64.
        "word": L1_BITS - 3,
    }
)

_REQUEST = data.StructLayout({"op": Op, "address": L1_ADDRESS, "mask": 4, "data": 32})
"""What goes to L1. `mask` and `data` are for the 32-bit word that holds `address`."""
_REQUEST_CONTEXT = data.StructLayout({"op": Op, "address": L1_ADDRESS, "log_size": 2, "data": 32, "pc": 32})
"""What waits for the response: enough to pick a load's word, to report a trap, and to trace the access."""

ACCESS = data.StructLayout({**_REQUEST.members, **_REQUEST_CONTEXT.members})
COMPLETION = data.StructLayout({**_REQUEST_CONTEXT.members, "refused": 1, "loaded": 32})
"""`loaded` is the 32-bit word that a load or an atomic found."""


class L1Port(wiring.Component):
    """Sends each access to L1 in the next cycle, and completes them in order.

    `i` stalls while `MAX_OUTSTANDING` have no response, or two have not been accepted. A skid buffer lets
    both `i.ready` and the request come from registers, so L1's arbiters are in no path of the pipeline.
    A load or an atomic waits there for `load_cycles` more.
    """

    i: stream.Interface
    """Of `ACCESS`."""
    o: stream.Interface
    """Of `COMPLETION`: one for each access, in the cycle of L1's response."""
    memory: SramInterface
    """An 8-byte port of L1."""
    idle: Signal
    """L1 has answered every access."""

    def __init__(self, *, load_cycles: int) -> None:
        self._load_cycles = load_cycles
        super().__init__(
            {
                "i": In(stream.Signature(ACCESS)),
                "o": Out(stream.Signature(COMPLETION, always_ready=True)),
                "memory": Out(port_signature(WORD_BYTES)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.skid_buffer = skid_buffer = BypassQueue(_REQUEST, depth=1)
        m.submodules.outstanding = outstanding = SyncFIFO(width=_REQUEST_CONTEXT.size, depth=MAX_OUTSTANDING)
        access = self.i.payload
        # An access enters both queues together, or neither.
        m.d.comb += [
            self.i.ready.eq(skid_buffer.i.ready & outstanding.w_rdy),
            skid_buffer.i.valid.eq(self.i.valid & outstanding.w_rdy),
            skid_buffer.i.payload.eq(Cat(access[name] for name in _REQUEST.members)),
            outstanding.w_en.eq(self.i.valid & skid_buffer.i.ready),
            outstanding.w_data.eq(Cat(access[name] for name in _REQUEST_CONTEXT.members)),
            self.idle.eq(~outstanding.r_rdy),
        ]
        self._request(m, self._hold_loads(m, skid_buffer.o) if self._load_cycles else skid_buffer.o)
        self._complete(m, outstanding)
        return m

    def _hold_loads(self, m: Module, accesses: stream.Interface) -> stream.Interface:
        """The wait comes before L1 and not after it, so that the trace still has L1's own order and time."""
        due = stream.Signature(_REQUEST).create()
        waited = Signal(range(self._load_cycles + 1))
        passes = (accesses.payload.op == Op.WRITE) | (waited == self._load_cycles)
        m.d.comb += [
            due.payload.eq(accesses.payload),
            due.valid.eq(accesses.valid & passes),
            accesses.ready.eq(due.ready & passes),
        ]
        with m.If(accesses.valid & ~passes):
            m.d.sync += waited.eq(waited + 1)
        with m.Elif(due.ready):
            m.d.sync += waited.eq(0)
        return due

    def _request(self, m: Module, accesses: stream.Interface) -> None:
        """Holds an access until L1 takes it, and widens it to the port's 64 bits."""
        request = self.memory.request
        pending = Signal(_REQUEST)
        with m.If(accesses.ready):
            m.d.sync += request.valid.eq(accesses.valid)
            with m.If(accesses.valid):
                m.d.sync += pending.eq(accesses.payload)
        # An atomic is addressed by its own 32 bits, and a load or a store by the port's 64.
        is_atomic = (pending.op != Op.READ) & (pending.op != Op.WRITE)
        offset = Cat(Const(0, L1_ADDRESS["half"].offset), pending.address.half & is_atomic)
        m.d.comb += [
            accesses.ready.eq(~request.valid | request.ready),
            request.payload.op.eq(pending.op),
            request.payload.address.eq(Cat(offset, pending.address.word)),
            # The data goes to both halves, and the mask chooses one.
            request.payload.mask.eq(
                Mux(pending.address.half, pending.mask << len(pending.mask), pending.mask)
            ),
            request.payload.data.eq(pending.data.replicate(2)),
        ]

    def _complete(self, m: Module, outstanding: SyncFIFO) -> None:
        """L1 answers in order, so each response is for the oldest outstanding access."""
        response = self.memory.response
        oldest = _REQUEST_CONTEXT(outstanding.r_data)
        is_upper_half = oldest.address.half & (oldest.op == Op.READ)  # An atomic answers in the lower.
        m.d.comb += [self.o.payload[name].eq(oldest[name]) for name in _REQUEST_CONTEXT.members]
        m.d.comb += [
            response.ready.eq(1),
            outstanding.r_en.eq(response.valid),
            self.o.valid.eq(response.valid),
            self.o.payload.refused.eq(response.payload.fault != Fault.NONE),
            self.o.payload.loaded.eq(response.payload.data.word_select(is_upper_half, 32)),
        ]
