"""One lane of the matrix unit, which computes one element of Dst."""

from amaranth import C, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...common.stage import Stage
from ..tiles import DST_MODE, FACE, WORD_BITS, Cut
from .accumulate import accumulate_floats, accumulate_integers
from .formats import A_BITS, B_BITS, BIAS, CONTROL, FP16_REBIAS, TERMS, TF32, WORD
from .operand import OPERAND, drive, fields_of
from .products import ProductSum

_KEPT_BITS = {Cut.TF32: TF32.size - TF32["ignored"].width, Cut.BF16: WORD_BITS // 2}


class Lane(wiring.Component):
    """Stages 2 to 9: a dot product of 16 terms, added to an element of Dst. It never stalls.

    A word that is only copied, and a maximum, take a delay line beside the accumulator, so that every result
    comes in stage 10.
    """

    valid: Signal
    """In stage 2, as is `control`."""
    control: data.View
    """The step's `CONTROL`."""
    mode: data.View
    """The `DST_MODE`."""
    a: list[object]
    """Sixteen `OPERAND`s, as is `b`."""
    b: list[object]
    word: Signal
    """In stage 5: the element of Dst, or the word that is moved."""
    maximum: Signal
    """In stage 5: the result, if the step `pools_max`."""
    o: Signal
    """The result, for stage 10."""

    def __init__(self) -> None:
        super().__init__(
            {
                "valid": In(1),
                "control": In(CONTROL),
                "mode": In(DST_MODE),
                "a": In(OPERAND).array(FACE),
                "b": In(OPERAND).array(FACE),
                "word": In(WORD_BITS),
                "maximum": In(WORD_BITS),
                "o": Out(WORD_BITS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stages = {2: Stage(m, self.valid, 2)}
        control = {2: self.control}
        for n in range(2, 9):
            stages[n + 1] = stages[n].next()
            control[n + 1] = CONTROL(stages[n].register("control", control[n].as_value()))
        mode = DST_MODE(stages[2].register("mode", self.mode.as_value()))

        def stage(n: int, name: str, only_if: Value) -> Stage:
            """Stage n, as one kind of step sees it. Its registers hold still in the others."""
            return Stage(m, stages[n].wire(name, stages[n].valid & only_if), n)

        def in_floats(n: int) -> Value:
            return control[n].computes & ~control[n].integer

        halves = self._sum_products(stage(2, "multiplies", control[2].computes), stages[3], control[3], mode)
        exponents = [half.exponent for half in halves]
        sums = [half.sum for half in halves]
        total = accumulate_floats(stage(5, "accumulates", in_floats(5)), exponents, sums, self.word, mode)

        word = Mux(control[5].pools_max, self.maximum, _cut(self.word, control[5]))
        word = stage(5, "bypasses", ~in_floats(5)).register("word", word)
        integer = accumulate_integers(stage(6, "counts", control[6].integer), sums, word, control[6])
        for n in (6, 7):
            word = stage(n, "bypasses", ~control[n].computes).register("word", word)
        word = stage(8, "bypasses", ~in_floats(8)).register("word", Mux(control[8].integer, integer, word))
        m.d.comb += self.o.eq(stages[9].register("result", Mux(in_floats(9), total, word)))
        return m

    def _sum_products(self, s2: Stage, s3: Stage, control: data.View, mode: data.View) -> list[ProductSum]:
        """Adds the lane's two halves. `control` is stage 3's."""
        m = s2.m
        # A later phase's bits are worth less, by the width of the bits before them.
        bias = BIAS + Mux(control.phase.low_a, A_BITS, 0) + Mux(control.phase.low_b, B_BITS, 0)
        limit = bias + Mux(mode.fp16 & ~mode.wide, FP16_REBIAS, 0)
        bias = s3.register("bias", bias, 8)
        limit = s3.register("underflow_limit", limit, 8)
        halves = [ProductSum(takes_addends=True), ProductSum(takes_addends=False)]
        for n, half in enumerate(halves):
            m.submodules[f"products_{n}"] = shared(half)
            m.d.comb += [
                half.valid.eq(s2.valid),
                half.adds.eq(control.whole_operands),
                half.fp16.eq(mode.fp16),
                half.bias.eq(bias),
                half.underflow_limit.eq(limit),
            ]
            for k in range(TERMS):
                drive(m, half.a[k], fields_of(self.a[TERMS * n + k]))
                drive(m, half.b[k], fields_of(self.b[TERMS * n + k]))
        return halves


def _cut(word: Value, control: data.View) -> Value:
    kept: Value = word
    for cut, bits in _KEPT_BITS.items():
        kept = Mux(control.cut == cut, word[-bits:].shift_left(WORD_BITS - bits), kept)
    fields = WORD(word)
    infinity = Cat(C(0, len(fields.fraction)), fields.exponent, fields.sign)
    kept = Mux(control.no_nan & fields.exponent.all(), infinity, kept)
    return Mux(control.flush & ~fields.exponent.any(), 0, kept)
