"""A pipelined IEEE 754 FP32 fused multiply-add."""

from typing import NamedTuple

from amaranth import C, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.stage import Stage
from ..carry_save import CarrySave, compress
from ..formats import FP32
from .fields import (
    PRECISION,
    CoarselyNormalised,
    ExceptionFlag,
    Operand,
    normalise_coarsely,
    normalise_finely,
    raised,
    rounds_up,
)

LATENCY = 4

# The adder's width. A subnormal factor leaves a product as few as 24 bits, and a subtraction may take one
# of those. Three more hold the result's last bit, its guard bit and its sticky bit.
_WINDOW = 2 * PRECISION + 3
_SHIFT_BITS = _WINDOW.bit_length()
_MAX_SHIFT = 2**_SHIFT_BITS - 1
_EXPONENT_BITS = FP32.exponent_bits + 1

_SPECIALS = data.StructLayout({"pos_inf": 1, "neg_inf": 1, "invalid": 1})
"""What overrides the finite result. A NaN is encoded as both infinities at once."""


class _Terms(NamedTuple):
    """The registers between stages 1 and 2."""

    product: CarrySave
    """The product of the significands of `a` and `b`."""
    product_is_zero: Value
    product_sign: Value
    addend: Value
    """The significand of `c`."""
    addend_exponent: Value
    addend_sign: Value
    exponent_difference: Value
    """The product's less the addend's, in two's complement."""


class _Aligned(NamedTuple):
    """The registers between stages 2 and 3. The major term is the one with the greater exponent."""

    augend: Value
    """The major term, or in a subtraction its complement."""
    minor: Value
    exponent: Value
    """The biased exponent of the window's top bit."""
    sign: Value
    """The major term's."""
    subtracts: Value
    """The terms' signs differ: an effective subtraction."""


class _Total(NamedTuple):
    """The registers between stages 3 and 4."""

    sign: Value
    exponent: Value
    """As in `_Aligned`."""
    magnitude: CoarselyNormalised


class Fma(wiring.Component):
    """`o` = `a` × `b` + `c` in FP32 with subnormals, rounded once, to nearest even.

    Takes operands in any cycle, and never stalls. Its latency is 4. Tininess is detected after rounding.
    Every NaN result is 0x7FC00000, and 0 × Inf is invalid even if `c` is a quiet NaN.

    1. Multiply: multiplies the significands into carry-save form, and subtracts the exponents.
    2. Align: finishes the product. Shifts the term with the lesser exponent right in a 51-bit window, with a
       sticky bit. A term loses bits only if it is too small to cancel the other.
    3. Add: adds or subtracts, takes the magnitude, and shifts whole bytes of leading zeros out, but not below
       the least exponent. Even a zero `c` has that exponent, so the window is never below it, and no
       subnormal result needs a shift to the right.
    4. Round: finishes the shift, rounds, raises the flags, and puts in any infinity or NaN.
    """

    valid: Signal
    """There are operands in this cycle."""
    a: Signal
    """One factor."""
    b: Signal
    """The other factor."""
    c: Signal
    """The addend."""
    done: Signal
    """`valid`, `LATENCY` cycles later."""
    o: Signal
    """A register: the result, from `done` until the next."""
    flags: Signal
    """A register: the `ExceptionFlag` exceptions of that result."""

    def __init__(self) -> None:
        operands = dict.fromkeys("abc", In(FP32.bits))
        outputs = {"done": Out(1), "o": Out(FP32.bits), "flags": Out(ExceptionFlag)}
        super().__init__({"valid": In(1), **operands, **outputs})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        s1 = Stage(m, self.valid)
        s2 = s1.next()
        s3 = s2.next()
        s4 = s3.next()
        a = Operand(s1, "a", self.a)
        b = Operand(s1, "b", self.b)
        c = Operand(s1, "c", self.c)

        terms = self._multiply(s1, a, b, c)
        aligned = self._align(s2, terms)
        total = self._add(s3, aligned)
        finite, finite_flags = self._round(s4, total)

        # Infinities and NaNs are found in stage 1, and bypass the arithmetic.
        special_bits = self._find_specials(s1, a, b, c)
        for stage in (s1, s2, s3):
            special_bits = stage.register("specials", special_bits)
        specials = _SPECIALS(special_bits)
        is_special = specials.pos_inf | specials.neg_inf
        is_nan = specials.pos_inf & specials.neg_inf
        infinity = Cat(C(FP32.infinity_code, FP32.magnitude_bits), specials.neg_inf)

        s4.load(self.o, Mux(is_special, Mux(is_nan, FP32.nan_code, infinity), finite))
        s4.load(self.flags, Mux(is_special, raised(invalid=specials.invalid), finite_flags))
        m.d.sync += self.done.eq(s4.valid)
        return m

    @staticmethod
    def _find_specials(stage: Stage, a: Operand, b: Operand, c: Operand) -> Value:
        """Stage 1: the bits of `_SPECIALS`."""
        product_sign = stage.wire("product_sign", a.sign ^ b.sign)
        product_inf = stage.wire("product_inf", (a.infinite | b.infinite) & ~a.nan & ~b.nan)
        # 0 × Inf, or Inf − Inf.
        undefined = product_inf & (a.zero | b.zero | (c.infinite & (product_sign ^ c.sign)))
        invalid = stage.wire("invalid", undefined | a.signalling | b.signalling | c.signalling)
        nan = stage.wire("nan", invalid | a.nan | b.nan | c.nan)
        pos_inf = nan | (product_inf & ~product_sign) | (c.infinite & ~c.sign)
        neg_inf = nan | (product_inf & product_sign) | (c.infinite & c.sign)
        return Cat(pos_inf, neg_inf, invalid)

    @staticmethod
    def _multiply(stage: Stage, a: Operand, b: Operand, c: Operand) -> _Terms:
        """Stage 1: multiplies the significands and, beside that, subtracts the exponents."""
        partial_products = [Mux(bit, a.significand, 0).shift_left(n) for n, bit in enumerate(b.significand)]
        product = compress(stage, partial_products, width=2 * PRECISION)
        # A product of significands is below 4, so its top bit is one place above its exponent.
        difference = a.exponent + b.exponent - c.exponent - (FP32.bias - 1)
        return _Terms(
            product=CarrySave(stage.register("sum", product.sum), stage.register("carry", product.carry)),
            product_is_zero=stage.register("product_is_zero", a.zero | b.zero),
            product_sign=stage.register("product_sign", a.sign ^ b.sign),
            addend=stage.register("addend", c.significand),
            addend_exponent=stage.register("addend_exponent", c.exponent),
            addend_sign=stage.register("addend_sign", c.sign),
            exponent_difference=stage.register("exponent_difference", difference, _EXPONENT_BITS + 1),
        )

    @staticmethod
    def _align(stage: Stage, terms: _Terms) -> _Aligned:
        """Stage 2: finds the major term, and shifts the minor one right by the exponents' difference."""
        difference = terms.exponent_difference
        addend_is_greater = difference[-1]
        distance = stage.wire("distance", Mux(addend_is_greater, -difference, difference), _EXPONENT_BITS)
        shift = stage.wire("shift", Mux(distance[_SHIFT_BITS:].any(), _MAX_SHIFT, distance), _SHIFT_BITS)
        # A zero product's exponent means nothing, and must not push the addend out of the window.
        product_is_major = stage.wire("product_is_major", ~addend_is_greater & ~terms.product_is_zero)
        exponent = terms.addend_exponent + Mux(product_is_major, difference, 0)

        whole_product = stage.wire("product", terms.product.sum + terms.product.carry, 2 * PRECISION)
        product = whole_product.shift_left(_WINDOW - len(whole_product))
        addend = terms.addend.shift_left(_WINDOW - len(terms.addend))
        subtracts = stage.wire("subtracts", terms.product_sign ^ terms.addend_sign)
        major = stage.wire("major", Mux(product_is_major, product, addend))
        minor = stage.wire("minor", Mux(product_is_major, addend, product))
        # The sticky bit comes from a mask of the low `shift` bits, so it does not wait for the shifter.
        lost_mask = C(2**_MAX_SHIFT - 1) >> ~shift
        sticky = (minor & lost_mask).any()
        return _Aligned(
            augend=stage.register("augend", Mux(subtracts, ~major, major)),
            minor=stage.register("minor", (minor >> shift) | sticky),
            exponent=stage.register("exponent", exponent, _EXPONENT_BITS),
            sign=stage.register("sign", Mux(product_is_major, terms.product_sign, terms.addend_sign)),
            subtracts=stage.register("subtracts", subtracts),
        )

    @staticmethod
    def _add(stage: Stage, terms: _Aligned) -> _Total:
        """Stage 3: adds, and starts to normalise. The magnitude has a carry bit above the window."""
        # ~x + y is y − x − 1: a carry shows that y is the greater, and otherwise its complement is x − y.
        augend = terms.augend
        total = stage.wire("total", augend + terms.minor)
        minor_is_greater = stage.wire("minor_is_greater", terms.subtracts & total[-1])
        difference = Mux(minor_is_greater, (terms.minor - ~augend)[:_WINDOW], ~total[:_WINDOW])
        cancels = terms.subtracts & (augend ^ terms.minor).all()  # An exact cancellation gives +0.
        magnitude = stage.wire("magnitude", Mux(terms.subtracts, difference, total))
        # The limit leaves a subnormal result in place. Two bits are kept below the significand.
        bits, count = normalise_coarsely(stage, magnitude, limit=terms.exponent, kept=PRECISION + 2)
        return _Total(
            sign=stage.register("sign", (terms.sign ^ minor_is_greater) & ~cancels),
            exponent=stage.register("exponent", terms.exponent),
            magnitude=CoarselyNormalised(stage.register("magnitude", bits), stage.register("count", count)),
        )

    @staticmethod
    def _round(stage: Stage, total: _Total) -> tuple[Value, Value]:
        """Stage 4: the result and its flags, if every operand is finite."""
        normalised = normalise_finely(stage, total.magnitude)
        round_bits = normalised[:-PRECISION]
        significand = normalised[-PRECISION:]
        normal = significand[-1]
        normal_exponent = total.exponent - total.magnitude.shift + 1
        exponent = stage.wire("biased_exponent", Mux(normal, normal_exponent, 0), _EXPONENT_BITS)
        round_up = rounds_up(significand[0], guard=round_bits[-1], sticky=round_bits[:-1].any())
        # A carry out of the fraction moves to the next binade.
        rounded = stage.wire("rounded", Cat(significand[:-1], exponent) + round_up, FP32.bits)
        overflow = stage.wire("overflow", rounded >= FP32.infinity_code)
        # Tininess is judged as if the exponent were unbounded. There would then be one more bit of
        # precision, so only 25 ones round up to a normal.
        tiny = ~normal & ~normalised[1:-1].all()
        inexact = stage.wire("inexact", round_bits.any())
        magnitude = Mux(overflow, FP32.infinity_code, rounded[: FP32.magnitude_bits])
        flags = raised(overflow=overflow, underflow=tiny & inexact, inexact=inexact | overflow)
        return Cat(magnitude, total.sign), flags
