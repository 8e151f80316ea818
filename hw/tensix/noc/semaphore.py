"""Sets a semaphore, or sleeps on one. A sleeper snoops the writes to L1, so it does not have to poll."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common.sram import protocol as sram
from ...config import LINE_BYTES
from ..noc_ports import SEMAPHORE_BYTES, Op
from ..torus.packet import L1_ADDRESS_BITS
from .l1 import OFFSET_BITS, L1Access, access_signature
from .receivers import VALUE_BITS

WORD_ACCESS = access_signature(width=sram.WORD_BYTES, fields=("op", "address", "mask", "data"), context=1)
SEMAPHORES_PER_WORD = sram.WORD_BYTES // SEMAPHORE_BYTES
ADDRESS = data.StructLayout(
    {
        "byte": exact_log2(SEMAPHORE_BYTES),
        "half": exact_log2(SEMAPHORES_PER_WORD),  # Which half of the SRAM's 64-bit word.
        "word": exact_log2(LINE_BYTES // sram.WORD_BYTES),
        "line": L1_ADDRESS_BITS - OFFSET_BITS,
    }
)
SNOOP = stream.Signature(ADDRESS["line"].shape, always_ready=True)
"""The line of L1 that one port wrote in the cycle before."""


class Semaphore(wiring.Component):
    """Carries out one semaphore op. `done` comes two cycles after L1 has answered, unless a wait is unmet.

    A waiter reads its word once, and again only after a snoop names its line. The snooping starts before the
    read is asked for, so no write can slip in between and a wake-up is never lost.
    """

    active: Signal
    """Carry out `op`. It and the operands must stay as they are until `done`."""
    op: enum.EnumView
    """An `Op`: SEMAPHORE_SET, SEMAPHORE_WAIT or SEMAPHORE_WAIT_MIN."""
    address: data.View
    """The semaphore's `ADDRESS`."""
    value: Signal
    """What to store, or to wait for."""
    snoops: list[stream.Interface]
    """A `SNOOP` for each port that can write L1."""
    l1: L1Access
    """A `WORD_ACCESS`."""
    done: Signal
    """High for a cycle when the word has been set, or is as wanted."""
    unmet: Signal
    """High from a wait's first failed read until it is done."""
    found: Signal
    """The word as it was last read."""
    idle: Signal
    """Nothing happens until a snoop or a new op comes."""

    def __init__(self, *, writers: int) -> None:
        super().__init__(
            {
                "active": In(1),
                "op": In(Op),
                "address": In(ADDRESS),
                "value": In(VALUE_BITS),
                "snoops": In(SNOOP).array(writers),
                "l1": Out(WORD_ACCESS),
                "done": Out(1),
                "unmet": Out(1),
                "found": Out(VALUE_BITS),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        request = self.l1.request
        response = self.l1.done
        address = self.address
        stale = Signal(init=1)  # The word has yet to be accessed, or may have changed since.
        outstanding = Signal()  # An access has been made, and its outcome is still to come.
        comparing = Signal()
        is_set = Signal()
        met = Signal()
        semaphore_lanes = (1 << SEMAPHORE_BYTES) - 1
        wait_is_over = Mux(self.op == Op.SEMAPHORE_WAIT, self.found == self.value, self.found >= self.value)
        m.d.comb += [
            is_set.eq(self.op == Op.SEMAPHORE_SET),
            request.valid.eq(self.active & stale & ~outstanding),
            request.payload.op.eq(Mux(is_set, sram.Op.WRITE, sram.Op.READ)),
            request.payload.address.eq(address.as_value() & -sram.WORD_BYTES),
            request.payload.mask.eq(semaphore_lanes << (address.half * SEMAPHORE_BYTES)),
            request.payload.data.eq(self.value.replicate(SEMAPHORES_PER_WORD)),
            met.eq(is_set | wait_is_over),
            self.idle.eq(~outstanding & ~request.valid),
        ]

        with m.If(request.valid & request.ready):
            m.d.sync += [outstanding.eq(1), stale.eq(0)]
        # This comes second, so that a snoop in the cycle of a request wins.
        snoop_hit = Cat(snoop.valid & (snoop.payload == address.line) for snoop in self.snoops).any()
        with m.If(snoop_hit):
            m.d.sync += stale.eq(1)

        m.d.sync += [
            comparing.eq(response.valid),
            self.done.eq(comparing & met),
        ]
        with m.If(response.valid):
            m.d.sync += self.found.eq(response.payload.data.word_select(address.half, VALUE_BITS))
        with m.If(comparing & ~met):
            m.d.sync += [outstanding.eq(0), self.unmet.eq(1)]
        with m.If(self.done):
            m.d.sync += [outstanding.eq(0), self.unmet.eq(0), stale.eq(1)]
        return m
