"""A pipelined IEEE 754 FP32 fused multiply-add."""

from typing import NamedTuple

from amaranth import C, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.stage import Stage
from ..formats import FP32
from .fields import PRECISION, ExceptionFlag, Operand, leading_zeros, normalise, raised, rounds_up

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
    """The registers between stages 1 and 2. The major term is the one with the greater exponent."""

    product: Value
    """The product of the significands of `a` and `b`."""
    addend: Value
    """The significand of `c`."""
    product_is_major: Value
    shift: Value
    """How far the minor term moves right: the exponents' difference, up to `_MAX_SHIFT`."""
    exponent: Value
    """The biased exponent of the window's top bit."""
    sign: Value
    """The major term's."""
    subtracts: Value
    """The terms' signs differ: an effective subtraction."""


class _Number(NamedTuple):
    """A finite value, in sign and magnitude, between two later stages."""

    sign: Value
    exponent: Value
    magnitude: Value


class Fma(wiring.Component):
    """`o` = `a` × `b` + `c` in FP32 with subnormals, rounded once, to nearest even.

    Takes operands in any cycle, and never stalls. Its latency is 4. Tininess is detected after rounding.
    Every NaN result is 0x7FC00000, and 0 × Inf is invalid even if `c` is a quiet NaN.

    1. Multiply: multiplies the significands, and finds the major term, which has the greater exponent.
    2. Align and add: shifts the minor term right in a 51-bit window, with a sticky bit. Adds or subtracts,
       and takes the magnitude. A term loses bits only if it is too small to cancel the other.
    3. Normalise: shifts the leading zeros out, but not below the least exponent. Even a zero `c` has that
       exponent, so the window is never below it, and no subnormal result needs a shift to the right.
    4. Round: rounds, raises the flags, and puts in any infinity or NaN.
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
        total = self._add(s2, terms)
        normalised = self._normalise(s3, total)
        finite, finite_flags = self._round(s4, normalised)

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
        """Stage 1: multiplies the significands and, beside that, compares the exponents."""
        # A product of significands is below 4, so its top bit is one place above its exponent.
        product_exponent = stage.wire("product_exponent", a.exponent + b.exponent - (FP32.bias - 1))
        difference = stage.wire("exponent_difference", product_exponent - c.exponent, _EXPONENT_BITS + 1)
        addend_is_greater = difference[-1]
        distance = stage.wire("distance", Mux(addend_is_greater, -difference, difference), _EXPONENT_BITS)
        shift = Mux(distance[_SHIFT_BITS:].any(), _MAX_SHIFT, distance)
        # A zero product's exponent means nothing, and must not push the addend out of the window.
        product_is_major = stage.wire("product_is_major", ~addend_is_greater & ~a.zero & ~b.zero)
        return _Terms(
            product=stage.register("product", a.significand * b.significand),
            addend=stage.register("addend", c.significand),
            product_is_major=stage.register("product_is_major", product_is_major),
            shift=stage.register("shift", shift, _SHIFT_BITS),
            exponent=stage.register(
                "exponent", Mux(product_is_major, product_exponent, c.exponent), _EXPONENT_BITS
            ),
            sign=stage.register("sign", Mux(product_is_major, a.sign ^ b.sign, c.sign)),
            subtracts=stage.register("subtracts", a.sign ^ b.sign ^ c.sign),
        )

    @staticmethod
    def _add(stage: Stage, terms: _Terms) -> _Number:
        """Stage 2: aligns the minor term and adds it. The magnitude has a carry bit above the window."""
        product = terms.product.shift_left(_WINDOW - len(terms.product))
        addend = terms.addend.shift_left(_WINDOW - len(terms.addend))
        major = stage.wire("major", Mux(terms.product_is_major, product, addend))
        minor = stage.wire("minor", Mux(terms.product_is_major, addend, product))

        # The sticky bit comes from a mask of the low `shift` bits, so it does not wait for the shifter.
        lost_mask = C(2**_MAX_SHIFT - 1) >> ~terms.shift
        sticky = (minor & lost_mask).any()
        aligned = stage.wire("aligned", (minor >> terms.shift) | sticky)

        # ~x + y is y − x − 1: a carry shows that y is the greater, and otherwise its complement is x − y.
        augend = stage.wire("augend", Mux(terms.subtracts, ~major, major))
        total = stage.wire("total", augend + aligned)
        minor_is_greater = stage.wire("minor_is_greater", terms.subtracts & total[-1])
        difference = Mux(minor_is_greater, (aligned - major)[:_WINDOW], ~total[:_WINDOW])
        cancels = terms.subtracts & (major == aligned)  # An exact cancellation gives +0.
        return _Number(
            sign=stage.register("sign", (terms.sign ^ minor_is_greater) & ~cancels),
            exponent=stage.register("exponent", terms.exponent),
            magnitude=stage.register("magnitude", Mux(terms.subtracts, difference, total)),
        )

    @staticmethod
    def _normalise(stage: Stage, total: _Number) -> _Number:
        """Stage 3: gives the significand with three bits below it, and one less than its biased exponent."""
        # A marker bit stops the count at the least exponent, which leaves a subnormal result in place.
        exponent_is_large = total.exponent[_SHIFT_BITS:].any()
        marker = Mux(exponent_is_large, 0, C(1 << _WINDOW) >> total.exponent[:_SHIFT_BITS])
        count = leading_zeros(stage, stage.wire("marked", total.magnitude | marker))
        shifted = normalise(stage, total.magnitude, count)
        dropped = len(shifted) - (PRECISION + 2)
        sticky = shifted[:dropped].any()
        return _Number(
            sign=stage.register("sign", total.sign),
            exponent=stage.register("exponent", total.exponent - Cat(count), _EXPONENT_BITS),
            magnitude=stage.register("magnitude", Cat(sticky, shifted[dropped:])),
        )

    @staticmethod
    def _round(stage: Stage, number: _Number) -> tuple[Value, Value]:
        """Stage 4: the result and its flags, if every operand is finite."""
        round_bits = number.magnitude[:-PRECISION]
        significand = number.magnitude[-PRECISION:]
        normal = significand[-1]
        exponent = stage.wire("biased_exponent", Mux(normal, number.exponent + 1, 0), _EXPONENT_BITS)
        round_up = rounds_up(significand[0], guard=round_bits[-1], sticky=round_bits[:-1].any())
        # A carry out of the fraction moves to the next binade.
        rounded = stage.wire("rounded", Cat(significand[:-1], exponent) + round_up, FP32.bits)
        overflow = stage.wire("overflow", rounded >= FP32.infinity_code)
        # Tininess is judged as if the exponent were unbounded. There would then be one more bit of
        # precision, so only 25 ones round up to a normal.
        tiny = ~normal & ~number.magnitude[1:-1].all()
        inexact = stage.wire("inexact", round_bits.any())
        magnitude = Mux(overflow, FP32.infinity_code, rounded[: FP32.magnitude_bits])
        flags = raised(overflow=overflow, underflow=tiny & inexact, inexact=inexact | overflow)
        return Cat(magnitude, number.sign), flags
