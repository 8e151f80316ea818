"""What loads and stores do to a word, as Dst holds every element in FP32's layout."""

from typing import NamedTuple

import numpy as np

from .....hw.tensix.sfpu.isa import Format
from .arithmetic import INFINITY, MAGNITUDE, SIGN, WORD, Mask, Words, exponent, widen_fp16
from .state import splat

HIGH = 0xFFFF_0000
LOW = 0xFFFF
_FP16_BITS = 0xFFFF_E000
_GREATEST_FP16 = 143 << 23 | 0x3FF << 13


class DstMode(NamedTuple):
    """The fields of `DST_MODE` that the vector unit reads."""

    wide: bool = False
    fp16: bool = False

    def resolve(self, format: int) -> int:
        default = Format.FP32 if self.wide else Format.FP16 if self.fp16 else Format.BF16
        return default if format == Format.DEFAULT else format

    @property
    def byte_shift(self) -> int:
        """Where a word of Dst holds an 8-bit integer's magnitude. The 16-bit formats use the top half."""
        return 0 if self.wide else 16


def load(format: int, mode: DstMode, words: Words, fp16_infinity: Mask) -> tuple[Words, int]:
    """The values, and the bits of the register that take them."""
    top = words >> 16
    match mode.resolve(format):
        case Format.FP16:
            half = words & _FP16_BITS
            infinite = fp16_infinity & (half & MAGNITUDE == _GREATEST_FP16)
            return np.where(infinite, half & SIGN | INFINITY, half), WORD
        case Format.BF16 | Format.HI16:
            return words & HIGH, WORD
        case Format.HI16_ONLY:
            return words, HIGH
        case Format.UINT16 | Format.LO16:
            return top, WORD
        case Format.LO16_ONLY:
            return top, LOW
        case Format.INT8:
            return words & SIGN | words >> mode.byte_shift & 0xFF, WORD
        case Format.INT8_COMP:
            return words & SIGN | words >> mode.byte_shift & 0x3FF, WORD
        case Format.INT16:
            return words & SIGN | top & 0x7FFF, WORD
        case Format.ZERO:
            return splat(0), WORD
        case _:
            return words, WORD


def load_immediate(mod: int, immediate: int) -> tuple[Words, int]:
    """As `load`, for SFPLOADI. A mode that the card does not define writes nothing."""
    return {
        0: (splat(immediate << 16), WORD),
        1: (widen_fp16(splat(immediate)), WORD),
        2: (splat(immediate), WORD),
        4: (splat((immediate ^ 0x8000) - 0x8000), WORD),
        8: (splat(immediate << 16), HIGH),
        10: (splat(immediate), LOW),
    }.get(mod, (splat(0), 0))


def store(format: int, mode: DstMode, values: Words) -> Words:
    sign = values & SIGN
    flushed = np.where(exponent(values) == 0, sign, values)
    match mode.resolve(format):
        case Format.FP16:
            saturated = np.minimum(values & MAGNITUDE & _FP16_BITS, _GREATEST_FP16)
            return sign | np.where(exponent(values) <= 112, 0, saturated)
        case Format.BF16:
            return flushed & HIGH
        case Format.FP32:
            return flushed
        case Format.HI16_ONLY:
            return values & HIGH
        case Format.UINT16 | Format.LO16_ONLY:
            return (values & LOW) << 16
        case Format.LO16:
            return (values & LOW) << 16 | values >> 16
        case Format.INT8 | Format.INT8_COMP:
            return sign | (values & 0x3FF) << mode.byte_shift
        case Format.INT16:
            return sign | (values & 0x7FFF) << 16
        case Format.ZERO:
            return splat(0)
        case _:
            return values
