"""The card's partly fused multiply-add."""

from typing import NamedTuple

from amaranth import C, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from ....common.select import one_hot_select
from ....common.stage import Stage
from ....numeric.carry_save import compress
from ....numeric.formats import FP32
from ....numeric.fp32.fields import PRECISION, normalise, rounds_up
from ...tiles import WORD_BITS
from .bits import FRACTION_BITS, as_float, count_leading_zeros

OPERATION = data.StructLayout(
    {
        "a": WORD_BITS,
        "b": WORD_BITS,
        "c": WORD_BITS,
        "integer": 1,  # The product of the fractions of `a` and `b`, as integers: its low 23 bits,
        "upper": 1,  # or its high 23.
        "forces_sign": 1,  # The result has the sign below.
        "sign": 1,
    }
)

_GUARD_BITS = 3
_PRODUCT_BITS = 2 * PRECISION
_TERM_BITS = PRECISION + _GUARD_BITS + 1
"""A term has three bits below FP32's last, and one above its first, as a product is below 4."""
_DROPPED_BITS = _PRODUCT_BITS - _TERM_BITS
_SHIFT_BITS = 5
_HEADROOM = 2
"""The bits of a sum that are above a significand's first."""


class _Product(NamedTuple):
    generate: Value
    propagate: Value
    """What a half adder makes of each bit of the tree's sum and carries."""
    exponent: Value
    """Biased. It is 0 if the product counts as zero."""
    sign: Value
    is_zero: Value
    overflows: Value
    is_infinite: Value
    is_nan: Value


class _Total(NamedTuple):
    sum: Value
    """Or, if it `subtracts`, the addend less the product."""
    difference: Value
    """The product less the addend."""
    takes_difference: Value
    """It `subtracts`, and the product is the greater."""
    exponent: Value
    """What the result's would be if its leading one were the top bit of `sum`."""
    addend_sign: Value
    subtracts: Value


def _carries(stage: Stage, name: str, generate: Value, propagate: Value) -> tuple[Value, Value]:
    """A Kogge-Stone network: whether the bits up to each generate a carry, and whether they pass one."""
    width = len(generate)
    for level in range(ceil_log2(width)):
        reach = 1 << level
        generate = stage.wire(
            f"{name}_generate{level}", generate | propagate & generate.shift_left(reach), width
        )
        propagate = stage.wire(f"{name}_propagate{level}", propagate & Cat(C(-1, reach), propagate), width)
    return generate, propagate


class Fma(wiring.Component):
    """Computes a × b + c in three stages, one a cycle. `o` is valid in the third, and is not a register.

    Subnormal operands and results are zeros. The product is cut to 28 bits, with a sticky bit, before the
    addition, and one that would overflow or underflow by itself does so.

    1. Multiply: a Wallace tree leaves the product as a sum and carries. `c` is only registered.
    2. Add: completes the product, shifts the lesser term right, and adds or subtracts.
    3. Round: takes the magnitude, normalises, and rounds to nearest even.
    """

    valid: Signal
    i: data.View
    o: Signal

    def __init__(self) -> None:
        super().__init__({"valid": In(1), "i": In(OPERATION), "o": Out(WORD_BITS)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        s1 = Stage(m, self.valid)
        s2 = s1.next()
        s3 = Stage(m, C(1), 3)
        product = self._multiply(s1)
        c = as_float(s1.register("addend", self.i.c))
        integer, upper, forces_sign, forced_sign = (
            s1.register(name, self.i[name]) for name in ("integer", "upper", "forces_sign", "sign")
        )

        carries, _ = _carries(s2, "product", product.generate, product.propagate)
        whole = s2.wire("product", product.propagate ^ carries.shift_left(1), _PRODUCT_BITS)
        total = self._add(s2, product, whole, c)

        # Infinities, NaNs and integers bypass the rest.
        c_is_special = c.exponent.all()
        is_nan = product.is_nan | (
            c_is_special & (c.fraction.any() | (product.is_infinite & (c.sign ^ product.sign)))
        )
        infinity = Cat(C(FP32.infinity_code, WORD_BITS - 1), Mux(c_is_special, c.sign, product.sign))
        half = Mux(upper, whole[FRACTION_BITS : 2 * FRACTION_BITS], whole[:FRACTION_BITS])
        bypass = s2.register("bypass", Mux(integer, half, Mux(is_nan, FP32.nan_code, infinity)))
        bypasses = s2.register("bypasses", integer | product.overflows | c_is_special)

        result = s3.wire("result", Mux(bypasses, bypass, self._round(s3, total)))
        sign = Mux(
            s2.register("forces_sign", forces_sign), s2.register("forced_sign", forced_sign), result[-1]
        )
        m.d.comb += self.o.eq(Cat(result[:-1], sign))
        return m

    def _multiply(self, stage: Stage) -> _Product:
        a = as_float(self.i.a)
        b = as_float(self.i.b)
        multiplicand = Cat(a.fraction, ~self.i.integer)
        multiplier = Cat(b.fraction, ~self.i.integer)
        partial_products = [Mux(bit, multiplicand, 0).shift_left(n) for n, bit in enumerate(multiplier)]
        product = compress(stage, partial_products, width=_PRODUCT_BITS)

        exponent = stage.wire("exponent", a.exponent + b.exponent - FP32.bias, 10)
        has_zero = stage.wire("has_zero", (a.exponent == 0) | (b.exponent == 0))
        is_zero = stage.wire("is_zero", has_zero | exponent[-1])
        has_special = stage.wire("has_special", a.exponent.all() | b.exponent.all())
        has_nan = (a.exponent.all() & a.fraction.any()) | (b.exponent.all() & b.fraction.any())
        return _Product(
            generate=stage.register("generate", product.sum & product.carry),
            propagate=stage.register("propagate", product.sum ^ product.carry),
            exponent=stage.register("exponent", Mux(is_zero, 0, exponent[:8])),
            sign=stage.register("product_sign", a.sign ^ b.sign),
            is_zero=stage.register("is_zero", is_zero),
            overflows=stage.register("overflows", has_special | (exponent.as_signed() >= 255)),
            is_infinite=stage.register("is_infinite", has_special),
            is_nan=stage.register("is_nan", has_nan | (has_special & has_zero)),
        )

    @staticmethod
    def _align(stage: Stage, name: str, term: Value, distance: Value, vanishes: Value) -> Value:
        """The top `_TERM_BITS` of `term`, shifted right unless `distance` is negative, with a sticky bit.

        A term that is shifted out altogether leaves no sticky bit.
        """
        places = distance[:_SHIFT_BITS]
        stays = stage.wire(f"{name}_stays", distance[-1] & ~vanishes)
        shifts = stage.wire(f"{name}_shifts", ~distance[_SHIFT_BITS:].any() & ~vanishes)
        below = len(term) - _TERM_BITS
        top = term[below:]
        lost = top & ~(C((1 << _TERM_BITS) - 1) << places)[:_TERM_BITS]
        sticky = Cat(term[:below], lost).any() & (places < _TERM_BITS - 1)
        choices = (top | term[:below].any(), top >> places | sticky)
        return stage.wire(f"{name}_aligned", one_hot_select((stays, shifts), choices))

    def _add(self, stage: Stage, product: _Product, whole: Value, c: data.View) -> _Total:
        product_lag = stage.wire("product_lag", c.exponent - product.exponent)
        addend_lag = stage.wire("addend_lag", product.exponent - c.exponent)
        addend = Cat(C(0, _GUARD_BITS), c.fraction, 1, 0)
        x = self._align(stage, "product", whole, product_lag, product.is_zero)
        y = self._align(stage, "addend", addend, addend_lag, c.exponent == 0)

        subtracts = stage.wire("subtracts", product.sign ^ c.sign)
        other = stage.wire("other", Mux(subtracts, ~y, y))
        # A compound adder, which gives the sum both without and with a carry in.
        half_sum = stage.wire("half_sum_of_terms", x ^ other)
        generates, propagates = _carries(stage, "terms", x & other, half_sum)
        # x + ~y is x − y − 1: a carry shows that x is the greater, and otherwise its complement is y − x.
        total = stage.wire("total", Mux(subtracts, ~half_sum, half_sum) ^ generates.shift_left(1))
        exponent = Mux(product_lag[-1], product.exponent, c.exponent) + _HEADROOM
        return _Total(
            sum=stage.register("sum", Cat(total[:-1], total[-1] & ~subtracts)),
            takes_difference=stage.register("takes_difference", subtracts & total[-1]),
            difference=stage.register("difference", half_sum ^ Cat(1, generates | propagates), _TERM_BITS),
            exponent=stage.register("exponent", exponent),
            addend_sign=stage.register("addend_sign", c.sign),
            subtracts=stage.register("subtracts", subtracts),
        )

    @staticmethod
    def _round(stage: Stage, total: _Total) -> Value:
        """Has two paths: a sum that needs a long shift is exact, and only the others are rounded."""
        magnitude = stage.wire("magnitude", Mux(total.takes_difference, total.difference, total.sum))
        count = count_leading_zeros(stage, "count", magnitude)

        # The exact path, for a sum whose spare bits, those beyond FP32's precision, are all zeros.
        spare = len(magnitude) - PRECISION
        exact = normalise(stage, Cat(magnitude[:PRECISION], C(0, spare)), list(count))[spare:-1]

        # The rounding path, for one whose leading one is among them.
        leads = [magnitude[-1 - n] & ~magnitude[len(magnitude) - n :].any() for n in range(spare)]
        near = stage.wire(
            "near", one_hot_select(leads, (magnitude.shift_left(n) for n in range(spare))), len(magnitude) - 1
        )
        kept = near[spare:]
        up = stage.wire("up", rounds_up(kept[0], guard=near[spare - 1], sticky=near[: spare - 1].any()))

        is_exact = ~magnitude[PRECISION:].any()
        fraction = Mux(is_exact, exact, Mux(up, (kept + 1)[:FRACTION_BITS], kept))
        field = Mux(up & kept.all(), total.exponent + 1 - count, total.exponent - count)[:8]

        # The card rounds a result that is too small as if it were only just so, and then flushes it.
        is_tiny = stage.wire("is_tiny", total.exponent <= count)
        tiny = (kept.all() | (magnitude == (1 << PRECISION) - 1)).shift_left(FRACTION_BITS)
        overflows = Cat(lead & (total.exponent >= 255 + n) for n, lead in enumerate(leads[:_HEADROOM])).any()
        is_zero = magnitude == 0
        finite = Mux(is_zero | is_tiny, tiny, Cat(fraction, field))
        sign = (total.addend_sign ^ total.takes_difference) & ~(is_zero & total.subtracts)
        return Cat(Mux(overflows, FP32.infinity_code, finite), sign)
