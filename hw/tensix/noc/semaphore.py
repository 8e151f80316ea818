"""Sets a semaphore, or sleeps on one."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.sram import protocol as sram
from ..noc_ports import SEMAPHORE_BYTES, Op
from ..torus.packet import L1_ADDRESS_BITS
from .l1 import OFFSET_BITS, access_signature
from .receivers import VALUE_BITS

WORD_ACCESS = access_signature(width=sram.WORD_BYTES, fields=("op", "address", "mask", "data"), note=1)
ADDRESS = data.StructLayout(
    {"byte": 2, "upper": 1, "word": OFFSET_BITS - 3, "line": L1_ADDRESS_BITS - OFFSET_BITS}
)
CHANGE = stream.Signature(ADDRESS["line"].shape, always_ready=True)
"""The line of L1 that one port wrote in the cycle before."""


class Semaphore(wiring.Component):
    """Carries out `op` while `active`, and raises `done` for a cycle when the word is set or as wanted.

    A waiter reads its word once, and again only after one of `changes` names its line. A change counts
    from before the read is asked for, so none can slip in between. `unmet` is high from a failed read.
    """

    active: Signal
    op: Any
    address: Any
    value: Signal
    changes: Any
    l1: Any
    done: Signal
    unmet: Signal
    found: Signal
    idle: Signal

    def __init__(self, *, writers: int) -> None:
        super().__init__(
            {
                "active": In(1),
                "op": In(Op),
                "address": In(ADDRESS),
                "value": In(VALUE_BITS),
                "changes": In(CHANGE).array(writers),
                "l1": Out(WORD_ACCESS),
                "done": Out(1),
                "unmet": Out(1),
                "found": Out(VALUE_BITS),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        request, reply, address = self.l1.request, self.l1.done, self.address
        stale = Signal(init=1)
        asked = Signal()
        judging = Signal()
        sets = Signal()
        met = Signal()
        m.d.comb += [
            sets.eq(self.op == Op.SEMAPHORE_SET),
            request.valid.eq(self.active & stale & ~asked),
            request.payload.op.eq(Mux(sets, sram.Op.WRITE, sram.Op.READ)),
            request.payload.address.eq(address.as_value() & -sram.WORD_BYTES),
            request.payload.mask.eq(((1 << SEMAPHORE_BYTES) - 1) << (address.upper * SEMAPHORE_BYTES)),
            request.payload.data.eq(self.value.replicate(2)),
            met.eq(
                sets | Mux(self.op == Op.SEMAPHORE_WAIT, self.found == self.value, self.found >= self.value)
            ),
            self.idle.eq(~asked & ~request.valid),
        ]
        with m.If(request.valid & request.ready):
            m.d.sync += [asked.eq(1), stale.eq(0)]
        with m.If(Cat(change.valid & (change.payload == address.line) for change in self.changes).any()):
            m.d.sync += stale.eq(1)
        m.d.sync += [judging.eq(reply.valid), self.done.eq(judging & met)]
        with m.If(reply.valid):
            m.d.sync += self.found.eq(reply.payload.data.word_select(address.upper, VALUE_BITS))
        with m.If(judging & ~met):
            m.d.sync += [asked.eq(0), self.unmet.eq(1)]
        with m.If(self.done):
            m.d.sync += [asked.eq(0), self.unmet.eq(0), stale.eq(1)]
        return m
