"""What the IEEE FP32 lanes share."""

from functools import cached_property

from amaranth import C, Cat, Mux, Signal, Value
from amaranth.lib import data, enum

from ...common.stage import Stage
from ..formats import FP32, fields

PRECISION = FP32.fraction_bits + 1


class Raised(enum.IntFlag, shape=5):
    """IEEE 754's exceptions. The first three have the places that they have in a conversion's `FLAGS`."""

    INVALID = 1
    OVERFLOW = 4
    UNDERFLOW = 8
    INEXACT = 16


def raised(**conditions: Value) -> Value:
    """The `Raised` bits, given the condition for each flag by its name."""
    at = {Raised[name.upper()].bit_length() - 1: condition for name, condition in conditions.items()}
    return Cat(at.get(bit, C(0, 1)) for bit in range(max(at) + 1))


class Operand:
    """The parts of an FP32 value, each built when it is first asked for."""

    def __init__(self, stage: Stage, name: str, bits: Value) -> None:
        self._parts = data.View(fields(FP32), bits)
        self._stage, self._name = stage, name
        self.sign: Value = self._parts.sign
        self.magnitude = bits[: FP32.magnitude_bits]

    def _wire(self, part: str, value: Value) -> Signal:
        return self._stage.wire(f"{self._name}_{part}", value)

    @cached_property
    def normal(self) -> Signal:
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
        return self._wire("signalling", self.nan & ~self._parts.fraction[-1])


def leading_zeros(stage: Stage, value: Value) -> list[Signal]:
    """The bits of the count, from the lowest. For 0, they are all ones."""
    steps = (len(value) - 1).bit_length()
    rest = value.shift_left(2**steps - len(value))
    count: list[Signal] = []
    for step in reversed(range(steps)):
        lower, upper = rest[: 2**step], rest[2**step :]
        count.insert(0, stage.wire(f"skip{2**step}", upper == 0))
        if step:
            rest = stage.wire(f"rest{2**step}", Mux(count[0], lower, upper))
    return count


def shift_up(stage: Stage, value: Value, count: list[Signal]) -> Value:
    """`value << count` at its own width. The longest step is first, as its bit of a count is ready first."""
    for step in reversed(range(len(count))):
        moved = value[: -(2**step)].shift_left(2**step)
        value = stage.wire(f"shifted{2**step}", Mux(count[step], moved, value))
    return value


def rounds_up(last: Value, guard: Value, sticky: Value) -> Value:
    """To nearest even, given the last bit that is kept, the next, and whether any is set below that."""
    return guard & (sticky | last)
