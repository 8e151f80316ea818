"""The fused four-term dot product that the matrix engine is built from."""

from functools import reduce
from operator import add, or_
from typing import NamedTuple

from amaranth import C, Cat, Elaboratable, EnableInserter, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.select import greatest
from ...common.stage import Stage
from ..carry_save import compress
from ..formats import FORMATS, Format, fields
from ..fp32.fields import PRECISION, CoarselyNormalised, normalise_coarsely, normalise_finely, rounds_up

TERMS = 4
"""Products that a lane adds at once."""

STAGES = 4
"""Stages of a lane. The last ends in the caller's register, so a sum can be reused every fourth cycle."""

WINDOW = 30
"""The alignment window: the bits that every term keeps below the largest exponent.

That is more than an FP32 significand's 24, so the largest term is exact. docs/blocks/matmul.md has the rule.
"""

BF16 = fields(FORMATS[Format.BFLOAT16])
FP32 = fields(FORMATS[Format.FLOAT32])

_BIAS = FORMATS[Format.FLOAT32].bias
_SCALE_BITS = 9  # A scale is an exponent with twice the bias, as a sum of two exponent fields has.
_TERM_BITS = WINDOW + 2  # A product of two significands is below 4.
_CARRY_BITS = 3  # The four products and the accumulator are each below 4, so their sum is below 32.
_SUM_BITS = _TERM_BITS + _CARRY_BITS
_INFINITY = FORMATS[Format.FLOAT32].infinity_code
_QUIET_NAN = FORMATS[Format.FLOAT32].nan_code

_SPECIALS = data.StructLayout({"pos_inf": 1, "neg_inf": 1})
"""Whether any term is +Inf, and whether any is −Inf. A NaN is encoded as both, as their sum is one."""


class _Terms(NamedTuple):
    """The registers between stages 1 and 2: the four products, and then `c`."""

    significands: list[Value]
    """Each has two integer bits."""
    scales: list[Value]
    max_scale: Value
    signs: Value


class _CarrySave(NamedTuple):
    """The registers between stages 2 and 3: the terms' total in carry-save form."""

    sum: Value
    carry: Value
    all_negative: Value
    """Every term has a minus sign, so a total of zero is −0."""


def _wire(m: Module, name: str, value: Value, width: int | None = None) -> Signal:
    """`value` as a named, unsigned signal, cut or extended to `width` if that is given."""
    signal = Signal(width or len(value), name=name)
    m.d.comb += signal.eq(value)
    return signal


def _register(m: Module, name: str, value: Value, width: int | None = None) -> Signal:
    """The same a cycle later: a pipeline register, with no reset."""
    signal = Signal(width or len(value), name=name, reset_less=True)
    m.d.sync += signal.eq(value)
    return signal


class _Operand:
    """A BF16 or FP32 value, unpacked and classified. A subnormal has exponent 1 and no hidden one."""

    def __init__(self, m: Module, name: str, layout: data.StructLayout, bits: Value) -> None:
        parts = data.View(layout, bits)
        normal = _wire(m, f"{name}_normal", parts.exponent.any())
        self.sign: Value = parts.sign
        self.exponent = _wire(m, f"{name}_exponent", parts.exponent | ~normal)
        self.significand = _wire(m, f"{name}_significand", Cat(parts.fraction, normal))
        self.zero = _wire(m, f"{name}_zero", self.significand == 0)
        self.special = _wire(m, f"{name}_special", parts.exponent.all())  # Inf or NaN.
        self.nan: Value = self.special & parts.fraction.any()


class DotLane(wiring.Component):
    """`o` = `c` + Σ `a[k]` × `b[k]`, with BF16 `a` and `b`, FP32 `c` and `o`, and one rounding.

    Takes new inputs every cycle and never stalls. docs/blocks/matmul.md specifies the arithmetic.

    The five terms are aligned to the largest exponent and summed as integers, so they share one
    carry-propagate adder, one normaliser and one rounder. A signal's prefix is the stage that reads it:

    1. Multiply: multiplies the significands, and finds the largest exponent.
    2. Align: shifts each term into the window, and reduces the five to two with a 3:2 carry-save tree.
    3. Add: adds those two, takes the magnitude, and shifts whole bytes of leading zeros out.
    4. Round: finishes the shift, rounds to nearest even, and puts in any infinity or NaN.
    """

    a: data.View
    """An array of `TERMS` BF16 values: a row of A."""
    b: data.View
    """The same, for a column of B."""
    c: Signal
    """The FP32 accumulator."""
    o: Signal
    """The FP32 result, three cycles later. It comes straight from the rounder, with no register."""
    enable: Signal
    """Only if `gated`: the enable of every register, so only the cycles in which it is high count."""

    def __init__(self, *, gated: bool = False) -> None:
        self._gated = gated
        operands = data.ArrayLayout(BF16.size, TERMS)
        ports = {"a": In(operands), "b": In(operands), "c": In(FP32.size), "o": Out(FP32.size)}
        super().__init__(ports | ({"enable": In(1)} if gated else {}))

    def elaborate(self, platform: object) -> Elaboratable:
        m = Module()
        a = [_Operand(m, f"s1_a{k}", BF16, self.a[k]) for k in range(TERMS)]
        b = [_Operand(m, f"s1_b{k}", BF16, self.b[k]) for k in range(TERMS)]
        c = _Operand(m, "s1_c", FP32, self.c)
        product_signs = [_wire(m, f"s1_sign{k}", a[k].sign ^ b[k].sign) for k in range(TERMS)]
        signs = Cat(*product_signs, c.sign)

        terms = self._multiply(m, a, b, c, signs)
        carry_save = self._align(m, terms)
        # The longest left shift that keeps the result's exponent normal. The sum's top bit is
        # `_SUM_BITS - 1 - WINDOW` places above the largest exponent.
        max_shift = terms.max_scale - (_BIAS + 1) + (_SUM_BITS - 1 - WINDOW)
        s3_max_shift = _register(m, "s3_max_shift", max_shift, _SCALE_BITS)

        sign, magnitude = self._add(m, carry_save)
        coarse = normalise_coarsely(Stage(m, C(1), 3), magnitude, limit=s3_max_shift, kept=PRECISION + 1)
        s4_sign = _register(m, "s4_sign", sign)
        s4_magnitude = _register(m, "s4_magnitude", coarse.bits)
        s4_shift = _register(m, "s4_shift", coarse.shift)
        s4_max_shift = _register(m, "s4_max_shift", s3_max_shift)

        rounded, overflow = self._round(m, CoarselyNormalised(s4_magnitude, s4_shift), s4_max_shift)
        arithmetic_result = Cat(Mux(overflow, _INFINITY, rounded), s4_sign)

        # Infinities and NaNs among the operands bypass the arithmetic.
        specials = self._find_specials(m, a, b, c, signs)
        infinity = Cat(C(_INFINITY, FP32.size - 1), specials.neg_inf)
        special_result = Mux(specials.pos_inf & specials.neg_inf, _QUIET_NAN, infinity)
        m.d.comb += self.o.eq(Mux(specials.pos_inf | specials.neg_inf, special_result, arithmetic_result))
        return EnableInserter(self.enable)(m) if self._gated else m

    @staticmethod
    def _find_specials(
        m: Module, a: list[_Operand], b: list[_Operand], c: _Operand, signs: Value
    ) -> data.View:
        """Stage 1: the `_SPECIALS` among the terms, delayed to stage 4."""
        pairs = list(zip(a, b, strict=True))
        # A product is a NaN if a factor is, or if it is Inf × 0.
        product_nans = [x.nan | y.nan | (x.special & y.zero) | (x.zero & y.special) for x, y in pairs]
        nan = _wire(m, "s1_nan", reduce(or_, [*product_nans, c.nan]))
        product_infs = [x.special | y.special for x, y in pairs]
        infinite = _wire(m, "s1_infinite", Cat(*product_infs, c.special))
        pos_inf = nan | (infinite & ~signs).any()
        neg_inf = nan | (infinite & signs).any()
        specials = Cat(pos_inf, neg_inf)
        for stage in range(2, STAGES + 1):
            specials = _register(m, f"s{stage}_specials", specials)
        return _SPECIALS(specials)

    @staticmethod
    def _multiply(m: Module, a: list[_Operand], b: list[_Operand], c: _Operand, signs: Value) -> _Terms:
        """Stage 1: each term's significand and scale, and the largest scale."""
        significands = [x.significand * y.significand for x, y in zip(a, b, strict=True)]
        significands.append(Cat(c.significand, C(0, 1)))
        # A zero product takes the least scale, so that it cannot push other terms out of the window.
        scales = [
            _wire(m, f"s1_scale{k}", Mux(a[k].zero | b[k].zero, 0, a[k].exponent + b[k].exponent))
            for k in range(TERMS)
        ]
        # Even a zero `c` counts, so the window never sinks below FP32's and no result shifts right.
        c_scale = _wire(m, f"s1_scale{TERMS}", c.exponent + _BIAS)
        scales.append(c_scale)
        max_scale = greatest(m, scales, name="s1_scale")
        return _Terms(
            significands=[_register(m, f"s2_significand{k}", value) for k, value in enumerate(significands)],
            scales=[_register(m, f"s2_scale{k}", value) for k, value in enumerate(scales)],
            max_scale=_register(m, "s2_max_scale", max_scale),
            signs=_register(m, "s2_signs", signs),
        )

    @staticmethod
    def _align(m: Module, terms: _Terms) -> _CarrySave:
        """Stage 2: shifts each term into the window, dropping what falls out, and compresses them to two."""
        shift_bits = (_TERM_BITS - 1).bit_length()
        # A negative term is only inverted, which needs no carry. That exceeds it by 2^_TERM_BITS − 1, so one
        # more addend corrects for them all: their number × (1 − 2^_TERM_BITS).
        negatives = _wire(m, "s2_negatives", reduce(add, terms.signs), len(terms.signs).bit_length())
        addends: list[Value] = [Cat(negatives, C(0, _TERM_BITS - len(negatives)), -negatives)]
        for k, (significand, scale) in enumerate(zip(terms.significands, terms.scales, strict=True)):
            distance = _wire(m, f"s2_distance{k}", terms.max_scale - scale, _SCALE_BITS)
            in_window = _wire(m, f"s2_in_window{k}", Mux(distance >= _TERM_BITS, 0, significand))
            left_aligned = in_window.shift_left(_TERM_BITS - len(in_window))
            aligned = _wire(m, f"s2_aligned{k}", left_aligned >> distance[:shift_bits])
            addends.append(_wire(m, f"s2_term{k}", Mux(terms.signs[k], ~aligned, aligned)))

        total = compress(Stage(m, C(1), 2), addends, width=_SUM_BITS + 1)
        return _CarrySave(
            sum=_register(m, "s3_sum", total.sum),
            carry=_register(m, "s3_carry", total.carry),
            all_negative=_register(m, "s3_all_negative", terms.signs.all()),
        )

    @staticmethod
    def _add(m: Module, carry_save: _CarrySave) -> tuple[Value, Value]:
        """Stage 3: the carry-propagate addition. Gives the total's sign and magnitude."""
        total = _wire(m, "s3_total", carry_save.sum + carry_save.carry, _SUM_BITS + 1)
        negative = total[-1]
        magnitude = _wire(m, "s3_magnitude", Mux(negative, ~total, total) + negative, _SUM_BITS)
        return negative | carry_save.all_negative, magnitude

    @staticmethod
    def _round(m: Module, magnitude: CoarselyNormalised, max_shift: Value) -> tuple[Value, Value]:
        """Stage 4: the exponent and fraction, rounded to nearest even, and whether the exponent overflows."""
        normalised = normalise_finely(Stage(m, C(1), 4), magnitude)
        sticky, guard = normalised[:-PRECISION]
        fraction = normalised[-PRECISION:-1]
        normal = normalised[-1]
        round_up = _wire(m, "s4_round_up", rounds_up(fraction[0], guard, sticky))
        exponent = _wire(m, "s4_exponent", Mux(normal, max_shift - magnitude.shift + 1, 0), _SCALE_BITS)
        # A carry out of the fraction moves to the next binade, or from the last one to infinity.
        rounded = _wire(m, "s4_rounded", Cat(fraction, exponent) + round_up, FP32.size - 1)
        return rounded, exponent >= 2 * _BIAS + 1
