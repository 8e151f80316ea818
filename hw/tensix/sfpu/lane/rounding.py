"""A lane's round sub-unit: narrowing conversions, shifts, and moves between lanes."""

from amaranth import C, Cat, Mux, Signal, Value
from amaranth.lib import data

from ....common.stage import Stage
from ....numeric.formats import FP32
from ...tiles import WORD_BITS
from ..controls import IMMEDIATE, SLOW_ROUNDS, Round
from .bits import FRACTION_BITS, as_float, shift
from .context import Context
from .registers import Write

_NEAREST = 0
_TOWARDS_ZERO = 2
_INTEGER_BITS = 16
_FP16_DROPS = 13
_BF16_DROPS = 16


class RoundUnit:
    """A magnitude is rounded up if what it loses reaches a threshold: a half, all ones, or random bits."""

    def __init__(self, lane: Context, control: data.View, *, from_left: Value, from_below: Value) -> None:
        m = lane.m
        self._lane = lane
        self._x = x = lane.hold("round", control)
        immediate = x.immediate.as_signed()
        extended = Cat(immediate, immediate[-1].replicate(WORD_BITS - len(immediate)))
        self._b = b = lane.file.read("round_b", control.valid, control.b, {IMMEDIATE: extended})
        self._c = c = lane.file.read("round_c", control.valid, control.c)
        self.draws: Value = x.valid & x.draws

        stage = Stage(m, x.valid)
        fixed = Mux(x.rounding == _NEAREST, 1 << FRACTION_BITS - 1, (1 << FRACTION_BITS) - 1)
        is_fixed = x.rounding.matches(_NEAREST, _TOWARDS_ZERO)
        self._threshold = stage.wire("threshold", Mux(is_fixed, fixed, lane.random[:FRACTION_BITS]))

        result = Signal(WORD_BITS, name="round_result")
        with m.Switch(x.function):
            with m.Case(Round.SHIFT):
                m.d.comb += result.eq(shift(c, b))
            with m.Case(Round.FROM_BELOW):
                m.d.comb += result.eq(from_below)
            with m.Case(Round.TO_FP16):
                m.d.comb += result.eq(self._round_fraction(_FP16_DROPS))
            with m.Default():
                m.d.comb += result.eq(self._round_fraction(_BF16_DROPS))

        is_slow = stage.wire("is_slow", x.function.as_value().matches(*SLOW_ROUNDS))
        self.writes = [
            Write(x.valid & x.copies, C(0b111), [lane.enabled] * 3, lane.file.general[1:4]),
            Write.of(x.valid & ~is_slow, x.target, lane.enabled, result),
        ]

        s1 = Stage(m, x.valid & is_slow)
        s2 = s1.next()
        moves = x.function.as_value().matches(Round.ROTATE_LANES, Round.SHIFT_LANES)
        self.to_right = Stage(m, x.valid & moves).register("to_right", c)
        is_first = s1.register("shifts_zero_in", (x.function == Round.SHIFT_LANES) & (lane.column == 0))
        integer = self._to_integer(Stage(m, s1.valid & ~moves), s2)
        late = s2.wire("round_result", Mux(s1.register("moves", moves), Mux(is_first, 0, from_left), integer))
        target = s1.register("round_target", x.target)
        self.late_write = Write.of(s2.valid, target, s1.register("round_enabled", lane.enabled), late)

    def _round_fraction(self, dropped: int) -> Value:
        """A zero or a subnormal becomes +0, and a NaN becomes an infinity."""
        c = self._c
        exponent = as_float(c).exponent
        kept = c[dropped:-1]
        rounded = Mux(c[:dropped] >= self._threshold[-dropped:], (kept + 1)[: len(kept)], kept)
        magnitude = Mux(exponent.all(), FP32.infinity_code, rounded.shift_left(dropped))
        return Mux(exponent.any(), Cat(magnitude, c[-1]), 0)

    def _to_integer(self, s1: Stage, s2: Stage) -> Value:
        """The first cycle shifts the magnitude to a fixed point, and the second rounds and saturates."""
        x = self._x
        c = self._c
        parts = as_float(c)
        is_float = x.function == Round.FLOAT_TO_INTEGER
        magnitude = Mux(is_float, Cat(parts.fraction, 1), c[:-1])
        places = Mux(is_float, (FP32.bias + FRACTION_BITS - parts.exponent)[:5], self._b[:5])
        fixed = s1.wire("fixed", magnitude.shift_left(FRACTION_BITS) >> places)
        beyond = fixed[FRACTION_BITS + _INTEGER_BITS :].any()

        is_huge = s1.register("is_huge", Mux(is_float, parts.exponent >= FP32.bias + _INTEGER_BITS, beyond))
        is_tiny = s1.register("is_tiny", is_float & (parts.exponent < FP32.bias - 1))
        fraction = s1.register("fraction", fixed[:FRACTION_BITS])
        whole = s1.register("whole", fixed[FRACTION_BITS:], _INTEGER_BITS)
        threshold = s1.register("threshold", self._threshold)
        sign = s1.register("integer_sign", parts.sign & x.signed)
        limit = s1.register("limit", Mux(x.long, Mux(x.signed, 0x7FFF, 0xFFFF), Mux(x.signed, 0x7F, 0xFF)))

        up = s2.wire("up", fraction >= threshold)
        saturates = is_huge | (whole & ~limit).any() | (whole == limit)
        rounded = Mux(saturates, limit, Mux(up, whole + 1, whole))[:_INTEGER_BITS]
        is_nonzero = is_huge | whole.any() | up
        return Mux(is_tiny, 0, Cat(rounded, C(0, WORD_BITS - 1 - _INTEGER_BITS), sign & is_nonzero))
