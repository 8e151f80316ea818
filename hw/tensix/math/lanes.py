"""The vector unit's 32 lanes."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, enum, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...common.stage import Stage
from ...numeric.fp32.compare import Compare, Comparison
from ...numeric.fp32.fma import LATENCY, Fma
from ...riscv.alu import IntegerUnit
from ...riscv.isa import Alu
from ..tiles import BEAT, WORD_BITS
from .ports import VectorOp

_COMPARISONS = {VectorOp[comparison.name]: comparison for comparison in Comparison}
_INTEGERS = {
    VectorOp.AND: Alu.AND,
    VectorOp.OR: Alu.OR,
    VectorOp.XOR: Alu.XOR,
    VectorOp.ADD_INT: Alu.ADD,
    VectorOp.SUBTRACT_INT: Alu.SUB,
    VectorOp.LESS_INT: Alu.SLT,
    VectorOp.SHIFT_LEFT: Alu.SLL,
    VectorOp.SHIFT_RIGHT: Alu.SRL,
    VectorOp.SHIFT_RIGHT_SIGNED: Alu.SRA,
}


class Lanes(wiring.Component):
    """`o` is `op` on a beat of `a`, `b` and `c`, four cycles after `valid` whatever the operation."""

    valid: Signal
    op: enum.EnumView
    a: data.View
    b: data.View
    c: data.View
    o: Signal

    def __init__(self) -> None:
        operands = dict.fromkeys("abc", In(BEAT))
        super().__init__({"valid": In(1), "op": In(VectorOp), **operands, "o": Out(BEAT.size)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        fuses = self.op == VectorOp.FMA
        compares = self.op.as_value().matches(*_COMPARISONS)
        first = Stage(m, self.valid & ~fuses)
        compared = self._compare(m, self.valid & compares)
        bitwise = Stage(m, first.valid & ~compares).keep("bitwise", self._bitwise(m))

        # The quick results wait for the slow ones, so that all are written in order.
        quick, stage = Mux(first.keep("compares", compares), compared, bitwise), first
        for _ in range(LATENCY - 1):
            stage = stage.next()
            quick = stage.keep("quick", quick)
        m.d.comb += self.o.eq(Mux(stage.next().valid, quick, self._fuse(m, self.valid & fuses)))
        return m

    def _translate(self, m: Module, signal: Any, table: dict[VectorOp, enum.Enum]) -> None:
        with m.Switch(self.op):
            for op, theirs in table.items():
                with m.Case(op):
                    m.d.comb += signal.eq(theirs)

    def _fuse(self, m: Module, valid: Value) -> Value:
        lanes = [Fma() for _ in self.a]
        for n, lane in enumerate(lanes):
            m.submodules[f"fma{n}"] = shared(lane)
            m.d.comb += [
                lane.valid.eq(valid),
                lane.a.eq(self.a[n]),
                lane.b.eq(self.b[n]),
                lane.c.eq(self.c[n]),
            ]
        return Cat(lane.o for lane in lanes)

    def _compare(self, m: Module, valid: Value) -> Value:
        comparison = Signal(Comparison)
        self._translate(m, comparison, dict(_COMPARISONS))
        lanes = [Compare() for _ in self.a]
        for n, lane in enumerate(lanes):
            m.submodules[f"compare{n}"] = shared(lane)
            m.d.comb += [lane.valid.eq(valid), lane.comparison.eq(comparison)]
            m.d.comb += [lane.a.eq(self.a[n]), lane.b.eq(self.b[n])]
        return Cat(lane.o for lane in lanes)

    def _bitwise(self, m: Module) -> Value:
        operation = Signal(Alu)
        self._translate(m, operation, dict(_INTEGERS))
        lanes = [IntegerUnit(xlen=WORD_BITS) for _ in self.a]
        for n, lane in enumerate(lanes):
            m.submodules[f"integer{n}"] = shared(lane)
            m.d.comb += [lane.operation.eq(operation), lane.a.eq(self.a[n]), lane.b.eq(self.b[n])]
        a, b, c = (operand.as_value() for operand in (self.a, self.b, self.c))
        integers = Cat(lane.result for lane in lanes)
        relations = Cat(lane.result[0].replicate(WORD_BITS) for lane in lanes)
        return Mux(
            self.op == VectorOp.SELECT, a & c | b & ~c, Mux(self.op == VectorOp.LESS_INT, relations, integers)
        )
