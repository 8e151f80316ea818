"""Small functions of words that several sub-units share."""

from amaranth import C, Cat, Mux, Signal, Value
from amaranth.lib import data

from ....common.stage import Stage
from ....numeric.formats import FP32, fields
from ...tiles import WORD_BITS

FRACTION_BITS = FP32.fraction_bits
FP16_BIAS_GAP = 112
"""FP32's exponent bias, less FP16's."""
_COUNT_BITS = 5


def as_float(word: Value) -> data.View:
    """Its `fraction`, `exponent` and `sign`."""
    return data.View(fields(FP32), word)


def shift(word: Value, amount: Value, *, arithmetic: Value | int = 0) -> Value:
    """Left by `amount` modulo 32 or, if that is negative, right by its negation.

    It is a funnel shifter: a shift right by 32 − n is a shift left by n, from the word below.
    """
    places = amount[:_COUNT_BITS]
    goes_right = amount[-1] & places.any()
    fill = (word[-1] & arithmetic).replicate(WORD_BITS)
    funnel = Cat(Mux(amount[-1], word, 0), Mux(goes_right, fill, word))
    return (funnel << places)[WORD_BITS : 2 * WORD_BITS]


def count_leading_zeros(stage: Stage, name: str, value: Value) -> Signal:
    """By a parallel prefix OR, of at most a word. The count of 0 means nothing."""
    seen = value.shift_left(WORD_BITS - len(value))
    for bit in range(_COUNT_BITS):
        seen = stage.wire(f"{name}_seen{bit}", seen | seen[1 << bit :])
    # A bit of the count is set if the leading one is in the lower half of a block of twice its weight.
    count = []
    for bit in range(_COUNT_BITS):
        bottoms = sum(1 << place for place in range(0, WORD_BITS, 2 << bit))
        count.append((seen & ~(seen >> (1 << bit)) & bottoms).any())
    return stage.wire(name, Cat(count))


def advance_random(state: Value) -> Value:
    """One step of the card's linear-feedback shift register."""
    return Cat(state[1:], ~(state[0] ^ state[1] ^ state[21] ^ state[31]))


def widen_fp16(half: Value) -> Value:
    """Only rebiases the exponent: there are no zeros, subnormals or infinities."""
    return Cat(C(0, 13), half[:10], (half[10:15] + FP16_BIAS_GAP)[:8], half[15])
