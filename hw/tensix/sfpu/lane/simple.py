"""A lane's simple sub-unit: integers, fields, comparisons and moves, and the conversion to a float."""

from collections.abc import Sequence

from amaranth import Array, C, Cat, Mux, Signal, Value
from amaranth.lib import data

from ....common.stage import Stage
from ....numeric.formats import FP32
from ....numeric.fp32.fields import normalise, rounds_up
from ...tiles import WORD_BITS
from ..controls import IMMEDIATE, Simple
from ..isa import GENERAL_REGISTERS
from . import tables
from .bits import FRACTION_BITS, as_float, count_leading_zeros, shift
from .context import Context
from .flags import Flags
from .registers import Write

_VALUES = GENERAL_REGISTERS // 2
"""With `track_index`, these registers hold values, and the others their indices."""


class SimpleUnit:
    """Everything takes a cycle, but for `Simple.TO_FLOAT`, which takes two."""

    def __init__(self, lane: Context, control: data.View, flags: Flags, transposed: Sequence[Value]) -> None:
        m = lane.m
        self._lane = lane
        self._x = x = lane.hold("simple", control)
        self._stage = stage = Stage(m, x.valid)
        self._b = b = lane.file.read("simple_b", control.valid, control.b, {IMMEDIATE: x.immediate})
        self._c = c = lane.file.read("simple_c", control.valid, control.c)
        self.draws: Value = x.valid & x.draws

        # In the total order of sign-magnitude words, with equal negative ones counted as out of order.
        descends = stage.wire("descends", Mux(b[-1] ^ c[-1], c[-1], (b[:-1] > c[:-1]) ^ c[-1]))
        greater = stage.wire("greater", descends & (b != c))
        wants_minimum = x.minimum_rows.bit_select(lane.row, 1)
        is_reversed = ~wants_minimum ^ lane.config.reverse_swap
        swaps = stage.wire("swaps", (x.function == Simple.SWAP) | (descends ^ is_reversed))
        masked = stage.wire("masked", b & c)
        self._count = count_leading_zeros(stage, "leading_zeros", masked)

        result = Signal(WORD_BITS, name="simple_result")
        with m.Switch(x.function):
            for functions, value in self._results(masked, greater ^ x.flags.invert).items():
                with m.Case(*functions):
                    m.d.comb += result.eq(value)
        m.d.comb += [
            flags.valid.eq(x.valid),
            flags.control.eq(x.flags),
            flags.enabled.eq(lane.enabled),
            flags.negative.eq(result[-1]),
            flags.nonzero.eq(masked.any()),
            flags.greater.eq(greater),
        ]

        everything = C(-1, GENERAL_REGISTERS)
        transposes = x.valid & (x.function == Simple.TRANSPOSE)
        is_swap = stage.wire("is_swap", (x.function == Simple.SWAP) | (x.function == Simple.SORT))
        has_result = x.valid & ~is_swap & (x.function != Simple.TO_FLOAT)
        self.swap_write = self._write_swap(x.valid & is_swap, swaps)
        self.late_write = self._to_float()
        self.writes = [
            Write(transposes, everything, [lane.enabled] * GENERAL_REGISTERS, transposed),
            Write.of(has_result, x.target, lane.enabled | x.all_lanes, result),
        ]

    def _results(self, masked: Value, holds: Value) -> dict[tuple[Simple, ...], Value]:
        function = self._x.function
        b = self._b
        c = self._c
        parts = as_float(c)
        sign = parts.sign
        subtracts = function == Simple.SUBTRACT
        total = (Cat(subtracts, c) + Cat(subtracts, Mux(subtracts, ~b, b)))[1:]
        absolute = Mux(sign, -c, c)[:WORD_BITS]
        scaled = (parts.exponent + b[:9])[:9]
        reciprocal = self._stage.wire("reciprocal", tables.reciprocal(c), WORD_BITS - 1)

        def with_exponent(exponent: Value) -> Value:
            return Cat(parts.fraction, exponent[:8], sign)

        return {
            (Simple.XOR,): b ^ c,
            (Simple.AND,): masked,
            (Simple.OR,): b | c,
            (Simple.ADD, Simple.SUBTRACT): total,
            (Simple.SHIFT, Simple.SHIFT_ARITHMETIC): shift(
                c, b, arithmetic=function == Simple.SHIFT_ARITHMETIC
            ),
            (Simple.SET_SIGN,): Cat(c[:-1], b[-1]),
            (Simple.COPY_EXPONENT,): with_exponent(as_float(b).exponent),
            (Simple.SET_EXPONENT,): with_exponent(b),
            (Simple.ADD_EXPONENT,): with_exponent(Mux(parts.exponent.all(), parts.exponent, scaled)),
            (Simple.SET_FRACTION,): Cat(b[:FRACTION_BITS], c[FRACTION_BITS:]),
            (Simple.EXPONENT,): scaled.as_signed(),
            (Simple.FRACTION,): Cat(parts.fraction, b[FRACTION_BITS]),
            (Simple.LEADING_ZEROS,): Mux(masked.any(), self._count, WORD_BITS),
            (Simple.FLOAT_ABSOLUTE,): Cat(c[:-1], sign & parts.exponent.all() & parts.fraction.any()),
            (Simple.ABSOLUTE,): absolute,
            (Simple.SIGN_MAGNITUDE,): Cat(absolute[:-1], sign),
            (Simple.RECIPROCAL,): Cat(reciprocal, sign),
            (Simple.RECIPROCAL_IF_NEGATIVE,): Mux(b[-1], reciprocal, c),
            (Simple.EXPONENTIAL,): Cat(tables.exponential(c), sign),
            (Simple.COMPARE,): holds.replicate(WORD_BITS),
            (Simple.RANDOM,): self._lane.random,
            (Simple.LANE_CONFIG,): self._lane.config.as_value(),
        }

    def _write_swap(self, valid: Value, swaps: Value) -> Write:
        """The comparison is slow, so it enables the general registers, and does not choose their words."""
        lane = self._lane
        x = self._x
        indices = Array(lane.file.general[_VALUES:])
        index_c = self._stage.wire("index_c", indices[x.index_c])
        index_d = self._stage.wire("index_d", indices[x.index_d])
        holds_value = x.target | x.second
        holds_index = (1 << x.index_c | x.writes_index_d << x.index_d).shift_left(_VALUES)

        enables = []
        words = []
        for number in range(GENERAL_REGISTERS):
            tracks = lane.config.track_index & (number >= _VALUES)
            index = Mux(x.index_c == number % _VALUES, index_d, index_c)
            enables.append(lane.enabled & Mux(tracks, holds_index[number], holds_value[number]) & swaps)
            words.append(Mux(tracks, index, Mux(x.second[number], self._b, self._c)))
        staged = Mux(swaps, self._c, self._b)
        return Write(valid, holds_value | holds_index, [*enables, lane.enabled], [*words, staged])

    def _to_float(self) -> Write:
        """The first cycle counts the magnitude's leading zeros, and the second normalises and rounds."""
        x = self._x
        s1 = Stage(self._lane.m, x.valid & (x.function == Simple.TO_FLOAT))
        s2 = s1.next()
        word = s1.register("integer", self._c)
        count = s1.register("count", self._count)
        stochastic = s1.register("stochastic", x.draws)
        threshold = s1.register("cast_threshold", self._lane.random[10:17])

        normalised = normalise(s2, Cat(word[:-1], C(0, 1)), list(count))
        rest = normalised[:8]
        nearest = rounds_up(normalised[8], guard=rest[-1], sticky=rest[:-1].any())
        exponent = (FP32.bias + WORD_BITS - 1 - count)[:8]
        rounded = Cat(normalised[8:-1], exponent) + Mux(stochastic, rest[1:] > threshold, nearest)
        result = s2.wire("float", Cat(Mux(word[:-1].any(), rounded[: WORD_BITS - 1], 0), word[-1]))
        target = s1.register("cast_target", x.target)
        return Write.of(s2.valid, target, s1.register("cast_enabled", self._lane.enabled), result)
