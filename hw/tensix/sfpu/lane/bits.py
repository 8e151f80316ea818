"""Small functions of words that several sub-units share."""

from amaranth import C, Cat, Mux, Value
from amaranth.lib import data

from ....numeric.formats import FP32, fields
from ...tiles import WORD_BITS

FRACTION_BITS = FP32.fraction_bits
FP16_BIAS_GAP = 112
"""FP32's exponent bias, less FP16's."""


def as_float(word: Value) -> data.View:
    """Its `fraction`, `exponent` and `sign`."""
    return data.View(fields(FP32), word)


def shift(word: Value, amount: Value, *, arithmetic: Value | int = 0) -> Value:
    """Left by `amount` modulo 32 or, if that is negative, right by its negation.

    It is a funnel shifter: a shift right by 32 − n is a shift left by n, from the word below.
    """
    places = amount[:5]
    goes_right = amount[-1] & places.any()
    fill = (word[-1] & arithmetic).replicate(WORD_BITS)
    funnel = Cat(Mux(amount[-1], word, 0), Mux(goes_right, fill, word))
    return (funnel << places)[WORD_BITS : 2 * WORD_BITS]


def advance_random(state: Value) -> Value:
    """One step of the card's linear-feedback shift register."""
    return Cat(state[1:], ~(state[0] ^ state[1] ^ state[21] ^ state[31]))


def widen_fp16(half: Value) -> Value:
    """Only rebiases the exponent: there are no zeros, subnormals or infinities."""
    return Cat(C(0, 13), half[:10], (half[10:15] + FP16_BIAS_GAP)[:8], half[15])
