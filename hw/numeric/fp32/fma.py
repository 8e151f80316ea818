"""A pipelined IEEE 754 FP32 fused multiply-add."""

from typing import NamedTuple

from amaranth import C, Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...common.stage import Stage
from ..formats import FP32
from .fields import PRECISION, Operand, Raised, leading_zeros, raised, rounds_up, shift_up

LATENCY = 4

# A subnormal factor leaves a product as few as 24 bits, and a subtraction may take one of those. Three
# more hold the result's last bit, its guard bit and its sticky bit.
_WINDOW = 2 * PRECISION + 3
_DISTANCE_BITS = _WINDOW.bit_length()
_FARTHEST = 2**_DISTANCE_BITS - 1
_EXPONENT_BITS = FP32.exponent_bits + 1


class _Terms(NamedTuple):
    product: Value
    addend: Value
    product_leads: Value
    distance: Value
    exponent: Value
    """The biased exponent of the window's top bit."""
    sign: Value
    """The leading term's."""
    subtracts: Value


class _Number(NamedTuple):
    sign: Value
    exponent: Value
    magnitude: Value


class Fma(wiring.Component):
    """`o` = `a` × `b` + `c` in FP32 with subnormals, rounded once, to nearest even.

    Takes operands in any cycle with `valid`, and never stalls. `done` is `valid` four cycles later, and
    the registers `o` and `flags` then hold the result. Tininess is detected after rounding. Every NaN
    result is 0x7FC00000, and 0 × Inf is invalid even if `c` is a quiet NaN.

    1. Multiplies the significands, and finds which term leads: the one with the greater exponent.
    2. Shifts the other term right in a 51-bit window, with what falls out ORed into the last bit. Adds or
       subtracts, and takes the magnitude. A term loses bits only if it is too small to cancel the other.
    3. Shifts the leading zeros out, but not below the least exponent. Even a zero `c` has that exponent,
       so the window is never below it, and no subnormal result needs a shift to the right.
    4. Rounds, raises the flags, and puts in any infinity or NaN.
    """

    valid: Signal
    a: Signal
    b: Signal
    c: Signal
    done: Signal
    o: Signal
    flags: Signal

    def __init__(self) -> None:
        operands = dict.fromkeys("abc", In(FP32.bits))
        outputs = {"done": Out(1), "o": Out(FP32.bits), "flags": Out(Raised)}
        super().__init__({"valid": In(1), **operands, **outputs})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        s1 = Stage(m, self.valid)
        s2 = s1.next()
        s3 = s2.next()
        s4 = s3.next()
        a, b, c = (Operand(s1, name, getattr(self, name)) for name in "abc")
        specials = self._find_specials(s1, a, b, c)
        for stage in (s1, s2, s3):
            specials = stage.keep("specials", specials)
        total = self._add(s2, self._multiply(s1, a, b, c))
        finite, flags = self._round(s4, self._normalise(s3, total))

        rises, falls, invalid = specials
        special = Mux(rises & falls, FP32.nan_code, Cat(C(FP32.infinity_code, FP32.magnitude_bits), falls))
        s4.load(self.o, Mux(rises | falls, special, finite))
        s4.load(self.flags, Mux(rises | falls, raised(invalid=invalid), flags))
        m.d.sync += self.done.eq(s4.valid)
        return m

    @staticmethod
    def _find_specials(stage: Stage, a: Operand, b: Operand, c: Operand) -> Value:
        """Whether the sum holds +Inf, whether it holds −Inf, and whether it is invalid. A NaN holds both."""
        negative = stage.wire("negative", a.sign ^ b.sign)
        infinite = stage.wire("infinite", (a.infinite | b.infinite) & ~a.nan & ~b.nan)
        undefined = infinite & (a.zero | b.zero | (c.infinite & (negative ^ c.sign)))
        invalid = stage.wire("invalid", undefined | a.signalling | b.signalling | c.signalling)
        nan = stage.wire("nan", invalid | a.nan | b.nan | c.nan)
        rises = nan | (infinite & ~negative) | (c.infinite & ~c.sign)
        falls = nan | (infinite & negative) | (c.infinite & c.sign)
        return Cat(rises, falls, invalid)

    @staticmethod
    def _multiply(stage: Stage, a: Operand, b: Operand, c: Operand) -> _Terms:
        # A product of significands is below 4, so its top bit is one place above its exponent.
        exponent = stage.wire("exponent", a.exponent + b.exponent - (FP32.bias - 1))
        lead = stage.wire("lead", exponent - c.exponent, _EXPONENT_BITS + 1)
        behind = lead[-1]
        distance = stage.wire("distance", Mux(behind, -lead, lead), _EXPONENT_BITS)
        leads = stage.wire("product_leads", ~behind & ~a.zero & ~b.zero)
        return _Terms(
            product=stage.keep("product", a.significand * b.significand),
            addend=stage.keep("addend", c.significand),
            product_leads=stage.keep("product_leads", leads),
            distance=stage.keep(
                "distance", Mux(distance[_DISTANCE_BITS:].any(), _FARTHEST, distance), _DISTANCE_BITS
            ),
            exponent=stage.keep("exponent", Mux(leads, exponent, c.exponent), _EXPONENT_BITS),
            sign=stage.keep("sign", Mux(leads, a.sign ^ b.sign, c.sign)),
            subtracts=stage.keep("subtracts", a.sign ^ b.sign ^ c.sign),
        )

    @staticmethod
    def _add(stage: Stage, terms: _Terms) -> _Number:
        product, addend = (term.shift_left(_WINDOW - len(term)) for term in (terms.product, terms.addend))
        leader = stage.wire("leader", Mux(terms.product_leads, product, addend))
        trailer = stage.wire("trailer", Mux(terms.product_leads, addend, product))
        lost = trailer & (C(2**_FARTHEST - 1) >> ~terms.distance)
        aligned = stage.wire("aligned", trailer >> terms.distance | lost.any())
        # ~x + y is y − x − 1: a carry shows that y is the greater, and otherwise its complement is x − y.
        augend = stage.wire("augend", Mux(terms.subtracts, ~leader, leader))
        total = stage.wire("total", augend + aligned)
        overtakes = stage.wire("overtakes", terms.subtracts & total[-1])
        difference = Mux(overtakes, (aligned - leader)[:_WINDOW], ~total[:_WINDOW])
        cancels = terms.subtracts & (leader == aligned)
        return _Number(
            sign=stage.keep("sign", (terms.sign ^ overtakes) & ~cancels),
            exponent=stage.keep("exponent", terms.exponent),
            magnitude=stage.keep("magnitude", Mux(terms.subtracts, difference, total)),
        )

    @staticmethod
    def _normalise(stage: Stage, total: _Number) -> _Number:
        """Gives the significand with three bits below it, and one less than its biased exponent."""
        near, far = total.exponent[:_DISTANCE_BITS], total.exponent[_DISTANCE_BITS:].any()
        floor = Mux(far, 0, C(1 << _WINDOW) >> near)
        count = leading_zeros(stage, stage.wire("bounded", total.magnitude | floor))
        shifted = shift_up(stage, total.magnitude, count)
        dropped = len(shifted) - (PRECISION + 2)
        return _Number(
            sign=stage.keep("sign", total.sign),
            exponent=stage.keep("exponent", total.exponent - Cat(count), _EXPONENT_BITS),
            magnitude=stage.keep("magnitude", Cat(shifted[:dropped].any(), shifted[dropped:])),
        )

    @staticmethod
    def _round(stage: Stage, number: _Number) -> tuple[Value, Value]:
        """The result and its flags, if every operand is finite."""
        below, significand = number.magnitude[:-PRECISION], number.magnitude[-PRECISION:]
        normal = significand[-1]
        exponent = stage.wire("biased", Mux(normal, number.exponent + 1, 0), _EXPONENT_BITS)
        up = rounds_up(significand[0], below[-1], below[:-1].any())
        # A carry out of the fraction moves to the next binade.
        rounded = stage.wire("rounded", Cat(significand[:-1], exponent) + up, FP32.bits)
        overflow = stage.wire("overflow", rounded >= FP32.infinity_code)
        # With no least exponent there would be one more bit, so only 25 ones round up to a normal.
        tiny = ~normal & ~number.magnitude[1:-1].all()
        inexact = stage.wire("inexact", below.any())
        magnitude = Mux(overflow, FP32.infinity_code, rounded[: FP32.magnitude_bits])
        flags = raised(overflow=overflow, underflow=tiny & inexact, inexact=inexact | overflow)
        return Cat(magnitude, number.sign), flags
