"""The arithmetic of the SRAM's atomics."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import enum, wiring
from amaranth.lib.wiring import In, Out

from .protocol import WORD_BITS, AtomicSize, Op

HALF_BITS = WORD_BITS // 2


class AtomicUnit(wiring.Component):
    """The ALU of a read-modify-write, in two registered steps: `load`, and then `compute`.

    `op`, `size`, `upper`, `operand` and `compare` must stay steady through both, and while `updated` is used.
    """

    op: enum.EnumView
    """The `Op`, which is one of the atomics."""
    size: enum.EnumView
    """The `AtomicSize`."""
    upper: Signal
    """At 32 bits, the value is the upper half of `word`."""
    operand: Signal
    """The request's operand, in the low bits."""
    compare: Signal
    """What `COMPARE_SWAP` expects to find."""
    word: Signal
    """The word that was read from memory."""
    load: Signal
    """Captures `old` from `word`."""
    compute: Signal
    """Works out `updated`."""
    old: Signal
    """The value that was in memory. At 32 bits it is zero-extended."""
    updated: Signal
    """The value to write back. At 32 bits it is in both halves, and the write's mask picks one."""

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
        is_32_bit = self.size == AtomicSize.BITS_32
        take_operand = self._takes_operand(m, is_32_bit)
        with m.If(self.load):
            half = self.word.word_select(self.upper, HALF_BITS)
            m.d.sync += self.old.eq(Mux(is_32_bit, half, self.word))
        # The comparison is the longest path, so its multiplexer comes after the register.
        computed = Signal(WORD_BITS, reset_less=True)
        replaces = Signal(reset_less=True)
        with m.If(self.compute):
            m.d.sync += [computed.eq(self._result(m)), replaces.eq(take_operand)]
        result = Mux(replaces, self.operand, computed)
        m.d.comb += self.updated.eq(Mux(is_32_bit, result[:HALF_BITS].replicate(2), result))
        return m

    def _takes_operand(self, m: Module, is_32_bit: Value) -> Signal:
        """Whether a swap, a minimum or a maximum replaces the old value with the operand."""
        signed = (self.op == Op.MIN) | (self.op == Op.MAX)

        def sort_key(value: Value) -> Value:
            """Moves the sign bit to the top and, if signed, inverts it. One comparator then serves all."""
            top = Mux(is_32_bit, value[HALF_BITS - 1], value[-1]) ^ signed
            return Cat(value[:HALF_BITS], Mux(is_32_bit, 0, value[HALF_BITS:-1]), top)

        less = Signal()
        equal = Signal()
        difference = self.old ^ self.compare
        lower_equal = ~difference[:HALF_BITS].any()
        upper_equal = ~difference[HALF_BITS:].any()
        m.d.comb += [
            less.eq(sort_key(self.operand) < sort_key(self.old)),
            equal.eq(lower_equal & (is_32_bit | upper_equal)),
        ]

        take_operand = Signal()
        with m.Switch(self.op):
            with m.Case(Op.COMPARE_SWAP):
                m.d.comb += take_operand.eq(equal)
            with m.Case(Op.MIN, Op.MIN_UNSIGNED):
                m.d.comb += take_operand.eq(less)
            with m.Case(Op.MAX, Op.MAX_UNSIGNED):
                m.d.comb += take_operand.eq(~less)
            with m.Case(Op.SWAP):
                m.d.comb += take_operand.eq(1)
        return take_operand

    def _result(self, m: Module) -> Signal:
        """The new value, unless the operand replaces it. At 32 bits, only its lower half counts."""
        old = self.old
        operand = self.operand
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
                m.d.comb += result.eq(old)
        return result
