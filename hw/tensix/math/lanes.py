"""The vector unit's 32 SIMD lanes."""

from collections.abc import Mapping

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, enum, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...common.stage import Stage
from ...numeric.fp32.compare import Compare, Comparison
from ...numeric.fp32.fma import LATENCY, Fma
from ...riscv.alu import IntegerUnit
from ...riscv.isa import Alu
from ..tiles import BEAT, LANES, WORD_BITS
from .ports import VectorOp

_COMPARISONS = {VectorOp[comparison.name]: comparison for comparison in Comparison}
_ALU_OPS = {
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
    """Each lane has a fused multiply-add, an FP32 comparator and an integer ALU.

    It takes a beat a cycle and never stalls. Every operation takes four cycles, the FMA's latency.
    """

    valid: Signal
    """Starts `op` on `a`, `b` and `c`."""
    op: enum.EnumView
    """A `VectorOp`."""
    a: data.View
    """A `BEAT`, as are `b` and `c`."""
    b: data.View
    c: data.View
    o: Signal
    """The `BEAT` of results, four cycles after `valid`."""

    def __init__(self) -> None:
        super().__init__(
            {
                "valid": In(1),
                "op": In(VectorOp),
                "a": In(BEAT),
                "b": In(BEAT),
                "c": In(BEAT),
                "o": Out(BEAT.size),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        is_fma = self.op == VectorOp.FMA
        is_compare = self.op.as_value().matches(*_COMPARISONS)
        fma_result = self._add_fmas(m, self.valid & is_fma)

        # Every other operation is short: it has its result in one cycle.
        stage = Stage(m, self.valid & ~is_fma)
        compare_result = self._add_comparators(m, self.valid & is_compare)
        integer_result = Stage(m, stage.valid & ~is_compare).register("integer_result", self._add_alus(m))
        short_result = Mux(stage.register("is_compare", is_compare), compare_result, integer_result)

        # A delay line pads those to the FMA's latency, so that all results are written in order.
        for _ in range(LATENCY - 1):
            stage = stage.next()
            short_result = stage.register("short_result", short_result)
        m.d.comb += self.o.eq(Mux(stage.next().valid, short_result, fma_result))
        return m

    def _decode_op(self, m: Module, code: Value, table: Mapping[VectorOp, enum.Enum]) -> None:
        """Drives `code` with what one kind of unit calls `op`."""
        with m.Switch(self.op):
            for op, unit_op in table.items():
                with m.Case(op):
                    m.d.comb += code.eq(unit_op)

    def _add_fmas(self, m: Module, valid: Value) -> Value:
        """Returns their results, which come four cycles later."""
        fmas = [Fma() for _ in range(LANES)]
        for lane, fma in enumerate(fmas):
            m.submodules[f"fma{lane}"] = shared(fma)
            m.d.comb += [
                fma.valid.eq(valid),
                fma.a.eq(self.a[lane]),
                fma.b.eq(self.b[lane]),
                fma.c.eq(self.c[lane]),
            ]
        return Cat(fma.o for fma in fmas)

    def _add_comparators(self, m: Module, valid: Value) -> Value:
        """Returns their results, which come a cycle later."""
        comparison = Signal(Comparison)
        self._decode_op(m, comparison.as_value(), _COMPARISONS)
        comparators = [Compare() for _ in range(LANES)]
        for lane, comparator in enumerate(comparators):
            m.submodules[f"compare{lane}"] = shared(comparator)
            m.d.comb += [
                comparator.valid.eq(valid),
                comparator.comparison.eq(comparison),
                comparator.a.eq(self.a[lane]),
                comparator.b.eq(self.b[lane]),
            ]
        return Cat(comparator.o for comparator in comparators)

    def _add_alus(self, m: Module) -> Value:
        """Returns the results of SELECT and of the integer operations, which are combinational."""
        operation = Signal(Alu)
        self._decode_op(m, operation.as_value(), _ALU_OPS)
        alus = [IntegerUnit(xlen=WORD_BITS) for _ in range(LANES)]
        for lane, alu in enumerate(alus):
            m.submodules[f"integer{lane}"] = shared(alu)
            m.d.comb += [alu.operation.eq(operation), alu.a.eq(self.a[lane]), alu.b.eq(self.b[lane])]
        results = Cat(alu.result for alu in alus)
        # The ALU's SLT gives 1 or 0, where a relation here gives a mask that SELECT can use.
        masks = Cat(alu.result[0].replicate(WORD_BITS) for alu in alus)
        condition = self.c.as_value()
        selected = (self.a.as_value() & condition) | (self.b.as_value() & ~condition)
        return Mux(self.op == VectorOp.SELECT, selected, Mux(self.op == VectorOp.LESS_INT, masks, results))
