"""The return path to the scalar core's registers."""

from amaranth import Array, Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.arbiter import RoundRobin
from ...riscv.isa import FIELDS, Opcode
from ..scalar.ports import RESULT, pulse
from .ports import THREADS


class ScalarResults(wiring.Component):
    """Holds a result for each thread until `o` takes it, at the earliest in the next cycle.

    A thread can wait for only one result, so one register each is enough, and `i` needs no back-pressure.
    """

    i: stream.Interface
    """Of `RESULT`, from `vread` and `vflags`. One for x0 is discarded."""
    dropped: list[data.View]
    """For each thread, an instruction that a fault discards, or 0. If it has a result, that is 0."""
    o: stream.Interface
    """Of `RESULT`, taking the threads round robin."""
    busy: Signal
    """A bit for each thread whose result is here, or is on `i`."""

    def __init__(self) -> None:
        super().__init__(
            {
                "i": In(pulse(RESULT)),
                "dropped": In(FIELDS).array(THREADS),
                "o": Out(stream.Signature(RESULT)),
                "busy": Out(THREADS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.arbiter = arbiter = RoundRobin(THREADS)
        valid = Signal(THREADS)
        results = [Signal(RESULT, name=f"result_{thread}") for thread in range(THREADS)]
        for thread, (result, dropped) in enumerate(zip(results, self.dropped, strict=True)):
            with m.If(arbiter.grant[thread] & self.o.ready):
                m.d.sync += valid[thread].eq(0)
            with m.If(self.i.valid & (self.i.payload.thread == thread) & self.i.payload.rd.any()):
                m.d.sync += [
                    valid[thread].eq(1),
                    result.eq(self.i.payload),
                ]
            # The scalar scoreboard has claimed rd, and only a writeback frees it.
            with m.If((dropped.opcode == Opcode.CUSTOM_3) & dropped.rd.any()):
                m.d.sync += [
                    valid[thread].eq(1),
                    result.eq(0),
                    result.thread.eq(thread),
                    result.rd.eq(dropped.rd),
                ]
        m.d.comb += [
            arbiter.requests.eq(valid),
            arbiter.hold.eq(~self.o.ready),  # A stream's payload may not change until it is taken.
            self.o.valid.eq(valid.any()),
            self.o.payload.eq(Array(Cat(result) for result in results)[arbiter.winner]),
            self.busy.eq(valid | Mux(self.i.valid, 1 << self.i.payload.thread, 0)),
        ]
        return m
