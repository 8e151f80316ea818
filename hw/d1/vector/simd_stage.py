"""The SIMD unit, as the vector pipeline feeds it."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ..isa import Query
from ..scalar.ports import RESULT, THREAD_BITS, XLEN, pulse
from .decode import Kind, does, field
from .ports import VECTOR_BITS, VECTOR_FLAGS
from .registers import READ, WRITE, read
from .scheduler import ISSUE
from .simd.ports import LATENCY, OPERATION
from .simd.top import SimdUnit


class SimdPipe(wiring.Component):
    """Reads `operands` a, b and d, and writes the result with its `flags`. It is always free.

    `vread` and `vflags` borrow it, and give their `answer` in the next cycle.
    """

    issue: Any
    operands: Any
    write: Any
    flags: data.View
    answer: Any
    idle: Signal

    def __init__(self) -> None:
        registers = {"operands": Out(READ).array(3), "write": Out(WRITE), "flags": Out(VECTOR_FLAGS)}
        super().__init__({"issue": In(ISSUE), **registers, "answer": Out(pulse(RESULT)), "idle": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        unit, issue, op = SimdUnit(), self.issue, self.issue.op
        m.submodules.unit = shared(unit)
        masked = op.control.masked & field(op, "masked")
        a = Mux(issue.step.any(), field(op, "vd"), field(op, "va"))
        uses = (op.control.va, op.control.vb, op.control.reads_vd | masked)
        for port, used, register in zip(
            self.operands, uses, (a, field(op, "vb"), field(op, "vd")), strict=True
        ):
            read(m, port, issue.valid & used, issue.thread, register)

        operation = Signal(OPERATION)
        asks_flags = Signal()
        valid = Signal(LATENCY + 1)
        targets = Signal(data.ArrayLayout(len(self.write.address), LATENCY + 1))
        m.d.sync += [
            valid.eq(Cat(issue.valid & (op.control.kind == Kind.SIMD), valid)),
            self.answer.valid.eq(issue.valid & (op.control.kind == Kind.QUERY)),
        ]
        with m.If(issue.valid | valid.any()):
            m.d.sync += targets.eq(Cat(field(op, "vd"), issue.thread, targets))
        with m.If(issue.valid):
            m.d.sync += [
                operation.function.eq(op.control.function),
                operation.size.eq(field(op, "size")),
                operation.step.eq(issue.step),
                operation.mask.eq(Mux(masked, issue.state.mask, -1)),
                operation.scalar.eq(Mux(does(op, Query.FLAGS), issue.state.flags, op.scalar)),
                asks_flags.eq(does(op, Query.FLAGS)),
            ]
        rd, thread = targets[0][:-THREAD_BITS], targets[0][-THREAD_BITS:]
        word = self.operands[1].data.word_select(
            operation.scalar[: (VECTOR_BITS // XLEN - 1).bit_length()], XLEN
        )
        m.d.comb += [
            port.eq(source.data) for port, source in zip((unit.a, unit.b, unit.d), self.operands, strict=True)
        ]
        m.d.comb += [
            issue.free.eq(1),
            unit.valid.eq(valid[0]),
            unit.operation.eq(operation),
            self.write.enable.eq(valid[-1]),
            self.write.address.eq(targets[LATENCY]),
            self.write.data.eq(unit.result),
            self.flags.eq(unit.flags),
            self.answer.payload.eq(Cat(thread, rd, Mux(asks_flags, operation.scalar, word))),
            self.idle.eq(~valid.any() & ~self.answer.valid),
        ]
        return m
