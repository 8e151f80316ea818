"""What the IEEE 754 FP32 lanes share: unpacking, exception flags, normalisation and rounding."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from amaranth import C, Cat, Mux, Signal, Value
from amaranth.lib import data, enum

from ...common.select import one_hot_select
from ...common.stage import Stage
from ..formats import FP32, fields

PRECISION = FP32.fraction_bits + 1
"""Bits in a significand, with the hidden one."""

_BYTE = 8
_FINE_COUNT_BITS = 3


class ExceptionFlag(enum.IntFlag, shape=5):
    """IEEE 754's exceptions. The first three have the places that they have in a conversion's `FLAGS`."""

    INVALID = 1
    OVERFLOW = 4
    UNDERFLOW = 8
    INEXACT = 16


def raised(**conditions: Value) -> Value:
    """The `ExceptionFlag` bits, given the condition for each flag by its name."""
    by_position = {ExceptionFlag[name.upper()].bit_length() - 1: value for name, value in conditions.items()}
    return Cat(by_position.get(bit, C(0, 1)) for bit in range(max(by_position) + 1))


class Operand:
    """An FP32 value, unpacked and classified. Each part becomes a wire of `stage` when it is first used."""

    def __init__(self, stage: Stage, name: str, bits: Value) -> None:
        self._parts = data.View(fields(FP32), bits)
        self._stage = stage
        self._name = name
        self.sign: Value = self._parts.sign
        self.magnitude = bits[: FP32.magnitude_bits]

    def _wire(self, part: str, value: Value) -> Signal:
        return self._stage.wire(f"{self._name}_{part}", value)

    @cached_property
    def normal(self) -> Signal:
        """The hidden bit: the value is neither zero nor subnormal."""
        return self._wire("normal", self._parts.exponent.any())

    @cached_property
    def exponent(self) -> Signal:
        """Biased. A subnormal's is 1."""
        return self._wire("exponent", self._parts.exponent | ~self.normal)

    @cached_property
    def significand(self) -> Signal:
        return self._wire("significand", Cat(self._parts.fraction, self.normal))

    @cached_property
    def zero(self) -> Signal:
        return self._wire("zero", self.magnitude == 0)

    @cached_property
    def infinite(self) -> Signal:
        return self._wire("infinite", self.magnitude == FP32.infinity_code)

    @cached_property
    def nan(self) -> Signal:
        return self._wire("nan", self._parts.exponent.all() & self._parts.fraction.any())

    @cached_property
    def signalling(self) -> Signal:
        """A NaN whose quiet bit, the top one of the fraction, is clear."""
        return self._wire("signalling", self.nan & ~self._parts.fraction[-1])


def leading_zeros(stage: Stage, value: Value) -> list[Signal]:
    """A leading-zero counter. Gives the bits of the count, from the lowest. For 0, they are all ones.

    It is a binary search: each step asks whether the upper half is zero, and goes on in the half that has
    the leading one.
    """
    steps = (len(value) - 1).bit_length()
    rest = value.shift_left(2**steps - len(value))
    count: list[Signal] = []
    for step in reversed(range(steps)):
        half = 2**step
        lower = rest[:half]
        upper = rest[half:]
        upper_is_zero = stage.wire(f"upper{half}_zero", upper == 0)
        count.insert(0, upper_is_zero)
        if step:
            rest = stage.wire(f"rest{half}", Mux(upper_is_zero, lower, upper))
    return count


def normalise(stage: Stage, value: Value, count: Sequence[Value]) -> Value:
    """`value << count` at its own width, by a logarithmic shifter. `count` is from `leading_zeros`.

    The longest step is first, as its bit of the count is ready first.
    """
    for step in reversed(range(len(count))):
        distance = 2**step
        shifted = value[:-distance].shift_left(distance)
        value = stage.wire(f"shifted{distance}", Mux(count[step], shifted, value))
    return value


class CoarselyNormalised(NamedTuple):
    """A magnitude that has been shifted left by whole bytes, and the whole distance that it must go."""

    bits: Value
    """Its top bits, over a sticky bit that stands for the rest."""
    shift: Value
    """Its leading zeros before the shift, of which the low three bits are still to be shifted out."""


def normalise_coarsely(stage: Stage, magnitude: Value, *, limit: Value, kept: int) -> CoarselyNormalised:
    """The first half of a normaliser that shifts by at most `limit`, and whose result has `kept` bits.

    The bytes are tested in parallel. Finding the leading one within its byte overlaps the shift.
    """
    width = len(magnitude)
    count_bits = (width - 1).bit_length()
    # A marker bit, `limit` places from the top, stops the count there.
    marker = Mux(limit[count_bits:].any(), 0, C(1 << (width - 1)) >> limit[:count_bits])
    marked = stage.wire("marked", magnitude | marker).shift_left(-width % _BYTE)
    from_top = [marked[low : low + _BYTE] for low in reversed(range(0, len(marked), _BYTE))]
    nonzero = stage.wire("nonzero_bytes", Cat(byte.any() for byte in from_top))
    leading = stage.wire("is_leading_byte", Cat(bit & ~nonzero[:n].any() for n, bit in enumerate(nonzero)))

    dropped = width - (kept + _BYTE - 1)
    shifts = [magnitude[: width - _BYTE * n].shift_left(_BYTE * n) for n in range(len(leading))]
    bits = one_hot_select(leading, (Cat(shifted[:dropped].any(), shifted[dropped:]) for shifted in shifts))
    within_byte = leading_zeros(stage, stage.wire("leading_byte", one_hot_select(leading, from_top)))
    return CoarselyNormalised(bits, shift=Cat(*within_byte, one_hot_select(leading, range(len(leading)))))


def normalise_finely(stage: Stage, coarse: CoarselyNormalised) -> Value:
    """The second half. Gives the `kept` bits, over a sticky bit."""
    shifted = normalise(stage, coarse.bits[1:], list(coarse.shift[:_FINE_COUNT_BITS]))
    return stage.wire("normalised", Cat(coarse.bits[0] | shifted[: _BYTE - 1].any(), shifted[_BYTE - 1 :]))


def rounds_up(last: Value, guard: Value, sticky: Value) -> Value:
    """Round to nearest even, from the last bit that is kept, the next, and the OR of all below that."""
    return guard & (sticky | last)
