"""The arithmetic of the SRAM's atomics."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import enum, wiring
from amaranth.lib.wiring import In, Out

from .protocol import WORD_BITS, AtomicSize, Op

HALF_BITS = WORD_BITS // 2


class AtomicUnit(wiring.Component):
    """Reads `old` from `word` on `load`, then makes `updated` on `compute`. The other inputs stay steady.

    At 32 bits, `upper` picks the half of `word`; `old` is zero-extended and `updated` is in both halves.
    """

    op: enum.EnumView
    size: enum.EnumView
    upper: Signal
    operand: Signal
    compare: Signal
    word: Signal
    load: Signal
    compute: Signal
    old: Signal
    updated: Signal

    def __init__(self) -> None:
        super().__init__(
            {
                "op": In(Op),
                "size": In(AtomicSize),
                "upper": In(1),
                "operand": In(WORD_BITS),
                "compare": In(WORD_BITS),
                "word": In(WORD_BITS),
                "load": In(1),
                "compute": In(1),
                "old": Out(WORD_BITS),
                "updated": Out(WORD_BITS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        half = self.size == AtomicSize.BITS_32
        result = self._result(m, half)
        with m.If(self.load):
            m.d.sync += self.old.eq(Mux(half, self.word.word_select(self.upper, HALF_BITS), self.word))
        with m.If(self.compute):
            m.d.sync += self.updated.eq(Mux(half, result[:HALF_BITS].replicate(2), result))
        return m

    def _result(self, m: Module, half: Value) -> Signal:
        old, operand = self.old, self.operand
        signed = (self.op == Op.MIN) | (self.op == Op.MAX)

        def rank(value: Value) -> Value:
            """Orders as an unsigned number in the way that `value` orders at this size and signedness."""
            top = Mux(half, value[HALF_BITS - 1], value[-1]) ^ signed
            return Cat(value[:HALF_BITS], Mux(half, 0, value[HALF_BITS:-1]), top)

        less = Signal()
        equal = Signal()
        replace = Signal()
        difference = old ^ self.compare
        m.d.comb += [
            less.eq(rank(operand) < rank(old)),
            equal.eq(~difference[:HALF_BITS].any() & (half | ~difference[HALF_BITS:].any())),
        ]
        with m.Switch(self.op):
            with m.Case(Op.COMPARE_SWAP):
                m.d.comb += replace.eq(equal)
            with m.Case(Op.MIN, Op.MIN_UNSIGNED):
                m.d.comb += replace.eq(less)
            with m.Case(Op.MAX, Op.MAX_UNSIGNED):
                m.d.comb += replace.eq(~less)
            with m.Default():
                m.d.comb += replace.eq(1)

        result = Signal(WORD_BITS)
        with m.Switch(self.op):
            with m.Case(Op.ADD):
                m.d.comb += result.eq(old + operand)
            with m.Case(Op.AND):
                m.d.comb += result.eq(old & operand)
            with m.Case(Op.OR):
                m.d.comb += result.eq(old | operand)
            with m.Case(Op.XOR):
                m.d.comb += result.eq(old ^ operand)
            with m.Default():
                m.d.comb += result.eq(Mux(replace, operand, old))
        return result
