"""SFPARECIP's approximations, each of which is a ROM on the top half of a word."""

import math
from collections.abc import Sequence

from amaranth import C, Cat, Mux, Value

from ....numeric.formats import FP32
from .bits import as_float

_TOP_BITS = 7
"""Of the fraction, as BF16 has them."""
_STEPS = 1 << _TOP_BITS
_LOW_BITS = FP32.fraction_bits - _TOP_BITS
_LEAST_EXPONENT = 120
"""Of the exponential's table, which has 8 binades. The first holds only what is below it."""
_BELOW_TABLE = 0x3F81
_ABOVE_TABLE = 0x4080


def _rom(index: Value, entries: Sequence[int], width: int) -> Value:
    """A constant for each bit of the result, which the index selects from."""
    columns = (
        sum((entry >> bit & 1) << place for place, entry in enumerate(entries)) for bit in range(width)
    )
    return Cat(C(column, len(entries)).bit_select(index, 1) for column in columns)


def _truncated_exponential(code: int) -> int:
    """From a BF16 code to another."""
    exponent, fraction = divmod(code, _STEPS)
    significand, scale = math.frexp(math.exp(math.ldexp(1 + fraction / _STEPS, exponent - FP32.bias)))
    return (scale + FP32.bias - 2) * _STEPS + int(2 * _STEPS * significand)


def reciprocal(word: Value) -> Value:
    """The magnitude's: the nearest BF16 to that of the middle of its top half's interval."""
    parts = as_float(word)
    entries = [round(2 * _STEPS / (1 + (step + 0.5) / _STEPS)) - _STEPS for step in range(_STEPS)]
    fraction = _rom(parts.fraction[_LOW_BITS:], entries, _TOP_BITS)
    last = 2 * FP32.bias - 1
    finite = Cat(C(0, _LOW_BITS), fraction, (last - parts.exponent)[:8])
    return Mux(parts.exponent == 0, FP32.infinity_code, Mux(parts.exponent < last, finite, 0))


def exponential(word: Value) -> Value:
    """The magnitude's, below 2: that of its top half, truncated to BF16, over its own low half."""
    parts = as_float(word)
    first = _LEAST_EXPONENT * _STEPS
    entries = [_BELOW_TABLE] * _STEPS
    entries += map(_truncated_exponential, range(first + _STEPS, first + 8 * _STEPS))
    # The results are from 1 to 8, so the low two bits of their exponent give the rest of it.
    low = _rom(word[_LOW_BITS : _LOW_BITS + 10], entries, _TOP_BITS + 2)
    looked_up = Cat(low, low[-1].replicate(5), ~low[-1])
    in_table = parts.exponent[3:] == _LEAST_EXPONENT >> 3
    top = Mux(in_table, looked_up, Mux(parts.exponent[-1], _ABOVE_TABLE, _BELOW_TABLE))
    return Mux(parts.exponent == 0, FP32.bias << FP32.fraction_bits, Cat(word[:_LOW_BITS], top))[:31]
