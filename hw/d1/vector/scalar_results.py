"""The way back to the scalar registers."""

from typing import Any

from amaranth import Array, Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.arbiter import RoundRobin
from ...riscv.isa import FIELDS, Opcode
from ..scalar.ports import RESULT, pulse
from .ports import THREADS


class Answers(wiring.Component):
    """Holds a result for each thread, which can wait for only one, until `o` takes it.

    `dropped` is, by thread, an instruction that will not run. If it has a result, that is 0.
    """

    i: Any
    dropped: Any
    o: Any
    busy: Signal

    def __init__(self) -> None:
        inputs = {"i": In(pulse(RESULT)), "dropped": In(FIELDS).array(THREADS)}
        super().__init__({**inputs, "o": Out(stream.Signature(RESULT)), "busy": Out(THREADS)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.turns = turns = RoundRobin(THREADS)
        held = [Signal(RESULT, name=f"held_{thread}") for thread in range(THREADS)]
        for thread, (result, dropped) in enumerate(zip(held, self.dropped, strict=True)):
            with m.If(turns.grant[thread] & self.o.ready):
                m.d.sync += turns.requests[thread].eq(0)
            with m.If(self.i.valid & (self.i.payload.thread == thread) & self.i.payload.rd.any()):
                m.d.sync += [turns.requests[thread].eq(1), result.eq(self.i.payload)]
            with m.If((dropped.opcode == Opcode.CUSTOM_3) & dropped.rd.any()):
                m.d.sync += [turns.requests[thread].eq(1), result.eq(0), result.thread.eq(thread)]
                m.d.sync += result.rd.eq(dropped.rd)
        m.d.comb += [
            turns.hold.eq(~self.o.ready),
            self.o.valid.eq(turns.requests.any()),
            self.o.payload.eq(Array(Cat(result) for result in held)[turns.winner]),
            self.busy.eq(turns.requests | Mux(self.i.valid, 1 << self.i.payload.thread, 0)),
        ]
        return m
