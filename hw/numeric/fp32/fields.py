"""What the IEEE 754 FP32 lanes share: unpacking, exception flags, normalisation and rounding."""

from functools import cached_property

from amaranth import C, Cat, Mux, Signal, Value
from amaranth.lib import data, enum

from ...common.stage import Stage
from ..formats import FP32, fields

PRECISION = FP32.fraction_bits + 1
"""Bits in a significand, with the hidden one."""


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


def normalise(stage: Stage, value: Value, count: list[Signal]) -> Value:
    """`value << count` at its own width, by a logarithmic shifter. `count` is from `leading_zeros`.

    The longest step is first, as its bit of the count is ready first.
    """
    for step in reversed(range(len(count))):
        distance = 2**step
        shifted = value[:-distance].shift_left(distance)
        value = stage.wire(f"shifted{distance}", Mux(count[step], shifted, value))
    return value


def rounds_up(last: Value, guard: Value, sticky: Value) -> Value:
    """Round to nearest even, from the last bit that is kept, the next, and the OR of all below that."""
    return guard & (sticky | last)
