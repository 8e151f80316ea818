"""Max pooling: the greatest of a column of Src A, each element scaled by an exponent of Src B."""

from collections.abc import Sequence

from amaranth import C, Cat, Mux, Value
from amaranth.lib import data

from ...common.stage import Stage
from .formats import BIAS, FP16_EXPONENTS, FP16_REBIAS, OPERAND_EXPONENT, SUM_EXPONENT_BITS, TF32
from .operand import Operand
from .products import pairwise_maxima

_MAGNITUDE = data.StructLayout({"fraction": TF32["fraction"].width, "exponent": SUM_EXPONENT_BITS})
"""Of a scaled element. Its exponent has the bias twice."""


def _key(sign: Value, magnitude: Value) -> Value:
    """A number whose unsigned order is that of the values."""
    return Cat(magnitude ^ sign.replicate(len(magnitude)), ~sign)


def pool_maximum(
    s2: Stage, a: Sequence[Operand], b: Sequence[Operand], *, dst: Value, blank: Value, fp16: Value
) -> Value:
    """Stages 2 to 5 of a comparator tree. `dst`, `blank` and the word that is returned are in stage 5."""
    s3 = s2.next()
    s4 = s3.next()
    s5 = s4.next()
    keys = []
    for k, (element, weight) in enumerate(zip(a, b, strict=True)):
        own = OPERAND_EXPONENT(element.exponent)
        scale = OPERAND_EXPONENT(weight.exponent)
        exponent = s2.register(f"scaled{k}", Mux(own.nonzero, own.field + scale.field, 0))
        is_negative = element.sign & s2.register(f"nonzero{k}", own.nonzero)
        key = _key(is_negative, Cat(element.significand[:-1], exponent))
        # A weight of zero leaves its element out.
        keys.append(s3.wire(f"key{k}", Mux(s2.register(f"weighed{k}", scale.nonzero), key, 0)))
    keys = pairwise_maxima(s3, pairwise_maxima(s3, keys, name="key_of_2_"), name="key_of_4_")
    keys = [s3.register(f"key_of_4_{n}", key) for n, key in enumerate(keys)]
    (greatest,) = pairwise_maxima(s4, pairwise_maxima(s4, keys, name="key_of_8_"), name="key_of_16_")
    greatest = s4.register("greatest_key", greatest)

    # A blank Dst has every bit set, in its own format.
    least_fp16 = TF32.const({"fraction": -1, "exponent": FP16_EXPONENTS[-1], "sign": 1}).as_bits()
    old = TF32(s5.wire("old_maximum", Mux(blank, Mux(fp16, least_fp16, 2**TF32.size - 1), dst)))
    old_exponent = Mux(fp16 & ~old.exponent.any(), FP16_REBIAS, old.exponent) + BIAS
    old_key = _key(old.sign, Cat(old.fraction, old_exponent[:SUM_EXPONENT_BITS]))

    sign = ~greatest[-1]
    new = _MAGNITUDE(s5.wire("new_maximum", greatest[:-1] ^ sign.replicate(_MAGNITUDE.size)))
    # An exponent that is out of range wraps round. A 16-bit Dst takes FP16's bit 4 from bit 7.
    exponent = s5.wire("new_exponent", new.exponent - BIAS, len(old.exponent))
    exponent = Cat(exponent[:-1], Mux(fp16, ~exponent[4], exponent[-1]))
    new_word = Mux(new.exponent.any(), Cat(new.fraction, exponent, sign), 0)
    old_word = Cat(old.fraction, old.exponent, old.sign)
    return Cat(C(0, len(old.ignored)), Mux(greatest < old_key, old_word, new_word))
