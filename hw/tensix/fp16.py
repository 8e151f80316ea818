"""Conversions between words and Tensix's FP16, whose exponent field of 31 is an ordinary exponent."""

from amaranth import C, Cat, Mux, Value
from amaranth.lib import data

from .tile_layout import EXPONENT_BITS
from .tiles import WORD_BITS

FP16 = data.StructLayout({"fraction": 10, "exponent": 5, "sign": 1})
TF32_WORD = data.StructLayout({"rest": 13, "fraction": 10, "exponent": EXPONENT_BITS, "sign": 1})
"""An FP32 word, seen as a TF32 above the rest of its fraction."""
_EXPONENT = data.StructLayout({"low": 4, "middle": 3, "top": 1})
"""An FP32 exponent field. FP16's is 112 less: it is `top` above `low`, while `middle` inverts `top`."""


def widen(half: Value) -> Value:
    """The word for an FP16. An exponent field of 0 stays 0, and keeps its fraction."""
    number = FP16(half)
    top = number.exponent[-1]
    middle = (~top & number.exponent.any()).replicate(_EXPONENT["middle"].width)
    return Cat(C(0, TF32_WORD["rest"].width), number.fraction, number.exponent[:-1], middle, top, number.sign)


def narrow(word: Value) -> Value:
    """The FP16 for a word, by truncation. It is a signed zero below 2^-15, and saturates from 2^17."""
    number = TF32_WORD(word[:WORD_BITS])
    exponent = _EXPONENT(number.exponent)
    too_small = ~exponent.top & ~exponent.middle.all()
    too_large = exponent.top & exponent.middle.any()
    magnitude = Cat(number.fraction, exponent.low, exponent.top)
    return Cat(Mux(too_small, 0, magnitude) | too_large.replicate(len(magnitude)), number.sign)
