"""The issue stage: a scoreboard holds a step until all that it uses is settled. Nothing stalls after it."""

from functools import reduce
from itertools import pairwise
from operator import or_

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from .controls import CONFIGURE, CONTROLS, DECODED, MASK, Factor
from .hold import hold
from .ports import THREADS, VECTOR_ADDRESS

STAGED_CYCLES = 4
"""The latency of a multiply-add whose operands take a cycle of their own."""
_LEAST_TILE_BITS = 2
"""A thread has four tiles or more, so tiles that differ in these bits are not the same storage."""

STORING = data.StructLayout({"valid": 1, "address": VECTOR_ADDRESS})


def threads_of(valid: Value, thread: Value) -> Value:
    """A bit for each thread."""
    return Cat(valid & (thread == each) for each in range(THREADS))


def _thread_of(store: data.View) -> Value:
    return threads_of(store.valid, store.address.thread)


def _place(address: data.View) -> Value:
    return Cat(address.odd, address.quad, address.tile[:_LEAST_TILE_BITS])


class Issue(wiring.Component):
    """A step's controls come out a cycle after it issues, and the lanes execute them a cycle after that."""

    i: stream.Interface
    controls: data.View
    configure: data.View
    writing: data.View
    """The store whose words the lanes offer in this cycle."""
    threads: Signal
    """Those with a load or a store that has reached this stage, and is not done with Dst."""
    busy: Signal
    """The lanes have work in hand."""

    def __init__(self, *, mad_cycles: int) -> None:
        self._mad_cycles = mad_cycles
        super().__init__(
            {
                "i": In(stream.Signature(DECODED)),
                "controls": Out(CONTROLS),
                "configure": Out(CONFIGURE),
                "writing": Out(STORING),
                "threads": Out(THREADS),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        step = self.i.payload
        stores = self._follow_stores(m)
        issues = Signal()
        m.d.comb += [
            self.i.ready.eq(~self._registers_wait(m, issues) & ~self._load_waits(stores)),
            issues.eq(self.i.valid & self.i.ready),
        ]
        for name in CONTROLS.members:
            control = step.controls[name]
            m.d.comb += self.controls[name].eq(hold(m, name, control, issues & control.valid))
        m.d.comb += self.configure.eq(hold(m, "configure", step.configure, issues & step.configure.valid))

        # The last thing that a step changes is a staged multiply-add's register.
        in_flight = Signal(STAGED_CYCLES + 1)
        m.d.sync += in_flight.eq(Cat(issues, in_flight))
        m.d.comb += self.busy.eq(in_flight.any())

        load = step.controls.load
        waiting = threads_of(load.valid & load.from_dst, load.address.thread) | _thread_of(
            step.controls.store
        )
        m.d.comb += self.threads.eq(Mux(self.i.valid, waiting, 0) | reduce(or_, map(_thread_of, stores)))
        return m

    def _registers_wait(self, m: Module, issues: Value) -> Value:
        step = self.i.payload
        mad = step.controls.mad
        is_staged = (mad.factor != Factor.DIRECT) | (self._mad_cycles == STAGED_CYCLES)

        # Mask n has the registers that a step which issued n cycles from now would find unsettled.
        slow = Signal(MASK)
        unsettled = [Signal(MASK, name=f"mad_unsettled_{n}") for n in range(STAGED_CYCLES - 1)]
        targets = Mux(issues, step.mad_targets, 0)
        was_staged = Signal()
        m.d.sync += [
            slow.eq(Mux(issues, step.slow_targets, 0)),
            unsettled[0].eq(unsettled[1] | targets),
            unsettled[1].eq(unsettled[2] | targets),
            unsettled[2].eq(Mux(is_staged, targets, 0)),
            was_staged.eq(issues & mad.valid & is_staged),
        ]
        # The addend is forwarded from the end of the multiply-add, so it can be a cycle later.
        is_unsettled = (step.uses & (slow | unsettled[0])) | (step.addend & (slow | unsettled[1]))
        return is_unsettled.any() | (was_staged & mad.valid & ~is_staged)

    def _follow_stores(self, m: Module) -> list[data.View]:
        """Those that have issued, and that a read of Dst would not yet see."""
        stores = [self.controls.store, Signal(STORING, name="storing"), self.writing]
        for earlier, later in pairwise(stores):
            m.d.sync += later.valid.eq(earlier.valid)
            with m.If(earlier.valid):
                m.d.sync += later.address.eq(earlier.address)
        return stores

    def _load_waits(self, stores: list[data.View]) -> Value:
        load = self.i.payload.controls.load
        clashes = (store.valid & (_place(store.address) == _place(load.address)) for store in stores)
        return load.valid & load.from_dst & Cat(clashes).any()
