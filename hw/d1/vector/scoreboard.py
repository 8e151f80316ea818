"""Decides which of a thread's two oldest vector instructions could issue, and when the thread faults."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...numeric.matmul.ports import OPERAND_FORMATS
from ..isa import REDUCTION_STEPS, REGISTERS
from ..scalar.ports import STOP, Cause
from .decode import DECODED, SPAN, UNITS, Kind
from .state import ENTRIES

WAITS = data.StructLayout({"dependency": 1, "order": 1, "unit": 1})
_STORES = 16
"""More than the store unit holds."""


class VectorScoreboard(wiring.Component):
    """`ready` and `issued` have a bit for each place of the `window`, and are high from the lowest up.

    Registers are read as an instruction issues, so only writes are tracked, until they are `released`.
    A reduction issues once for each `step`, and `take` then removes it. After a fault, `take` drops
    one instruction a cycle. `failed` is a fault that the SRAM reported.
    """

    start: Signal
    window: Any
    entries: Any
    present: Signal
    free: data.View
    ready: Signal
    issued: Signal
    take: Signal
    step: Signal
    released: Signal
    store_finished: Signal
    failed: data.View
    stop: data.View
    waits: data.View
    busy: Signal

    def __init__(self) -> None:
        super().__init__(
            {
                "start": In(1),
                "window": In(DECODED).array(2),
                "entries": In(ENTRIES).array(2),
                "present": In(2),
                "free": In(UNITS),
                "ready": Out(2),
                "issued": In(2),
                "take": Out(2),
                "step": Out(range(REDUCTION_STEPS)),
                "released": In(REGISTERS),
                "store_finished": In(1),
                "failed": In(STOP),
                "stop": Out(STOP),
                "waits": Out(WAITS),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        first, second = self.window
        pending, loading = self._track_registers(m)
        stores, span = self._track_stores(m)
        stopped = self.stop.cause != Cause.NONE

        waits = [Signal(WAITS, name=f"waits_{n}") for n in range(2)]
        faulty = Signal(2)
        for op, entries, wait, fault in zip(self.window, self.entries, waits, faulty, strict=True):
            overlaps = (op.span.first <= span.last) & (op.span.last >= span.first)
            m.d.comb += [
                wait.dependency.eq((op.uses & pending).any()),
                wait.order.eq(_loads(op) & stores.any() & overlaps | op.units.store & loading.any()),
                wait.unit.eq((op.units.as_value() & ~self.free.as_value()).any()),
                fault.eq(
                    (op.cause != Cause.NONE) | op.control.product & ~(_takes(entries.a) & _takes(entries.b))
                ),
            ]
        apart = Cat(
            second.uses & first.writes,
            second.units.as_value() & first.units.as_value(),
            _loads(first) & second.units.store | first.units.store & _loads(second),
            *((op.control.kind == Kind.SETTING) | op.control.reduction for op in self.window),
        ).any()
        clear = Signal(2)
        more_steps = first.control.reduction & (self.step != REDUCTION_STEPS - 1)
        m.d.comb += [
            clear.eq(self.present & ~faulty & ~Cat(wait.as_value().any() for wait in waits)),
            self.ready.eq(Mux(stopped, 0, Cat(clear[0], clear.all() & ~apart))),
            self.take.eq(Mux(stopped, self.present[0], Mux(more_steps, 0, self.issued))),
            self.waits.eq(Mux(self.present[0] & ~stopped, waits[0], 0)),
            self.busy.eq(pending.any() | stores.any()),
        ]
        with m.If(self.issued[0] & first.control.reduction):
            m.d.sync += self.step.eq(self.step + 1)
        self._record_fault(m, self.present[0] & faulty[0], stopped)
        return m

    def _track_registers(self, m: Module) -> tuple[Signal, Signal]:
        """The registers that await a write, and those of them that await a load."""
        pending = Signal(REGISTERS)
        loading = Signal(REGISTERS)
        issuing = list(zip(self.window, self.issued, strict=True))
        claimed = [Mux(issued, op.writes, 0) for op, issued in issuing]
        loaded = [Mux(issued & _loads(op), op.writes, 0) for op, issued in issuing]
        m.d.sync += [
            pending.eq(pending & ~self.released | claimed[0] | claimed[1]),
            loading.eq(loading & ~self.released | loaded[0] | loaded[1]),
        ]
        return pending, loading

    def _track_stores(self, m: Module) -> tuple[Signal, data.View]:
        """How many stores are under way, and a span that covers every one since there were none."""
        stores = Signal(range(_STORES))
        span = Signal(SPAN)
        new = Signal(SPAN)
        first, second = self.window
        m.d.comb += new.eq(Mux(first.units.store, first.span, second.span))
        m.d.sync += stores.eq(stores - self.store_finished)
        with m.If((self.issued & Cat(op.units.store for op in self.window)).any()):
            m.d.sync += [
                stores.eq(stores + ~self.store_finished),
                span.first.eq(Mux(stores.any() & (span.first < new.first), span.first, new.first)),
                span.last.eq(Mux(stores.any() & (span.last > new.last), span.last, new.last)),
            ]
        return stores, span

    def _record_fault(self, m: Module, faulty: Value, stopped: Value) -> None:
        op, entries, stop = self.window[0], self.entries[0], self.stop
        with m.If(self.start):
            m.d.sync += [stop.eq(0), self.step.eq(0)]
        with m.Elif(~stopped & (self.failed.cause != Cause.NONE)):
            m.d.sync += stop.eq(self.failed)
        with m.Elif(~stopped & faulty & ~self.busy):  # An earlier access could still fail, and come first.
            m.d.sync += [stop.cause.eq(op.cause), stop.pc.eq(op.pc), stop.value.eq(op.scalar)]
            with m.If(op.cause == Cause.NONE):
                m.d.sync += stop.cause.eq(Cause.BAD_FORMAT)
                m.d.sync += stop.value.eq(Mux(_takes(entries.a), entries.b, entries.a))


def _loads(op: Any) -> Value:
    return op.control.kind == Kind.LOAD


def _takes(entry: Any) -> Value:
    """Whether the matrix units take a format."""
    return entry.type.as_value().matches(*OPERAND_FORMATS)
