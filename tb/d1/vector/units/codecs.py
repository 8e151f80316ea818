"""Unit tests of the lanes that convert formats for loads, stores and products, each with its own flags."""

from itertools import product

import numpy as np

from .....hw.config import VectorConfig
from .....hw.numeric.decoder import Decoder
from .....hw.numeric.encoder import Encoder
from .....hw.numeric.formats import BIAS_BITS, BIASES, DRAW_BITS, FORMATS, NARROW_FORMATS, Format, Rounding
from .....hw.numeric.matmul.widen import Widen
from .....sim.golden import formats
from ....kit import Rig, case
from ....kit.pins import Pins, sparse_or_dense
from ....kit.side_by_side import SideBySide
from ....numeric.convert import stimulus
from .decoded import Fields


class Codecs(SideBySide):
    """The top level for these tests."""

    def __init__(self, config: VectorConfig) -> None:
        super().__init__(encoder=Encoder(), decoder=Decoder(), widen=Widen())


def _flags(flags: formats.Flags, index: int) -> Fields:
    return {f"flags_{name}": int(each[index]) for name, each in flags._asdict().items()}


def _live(format: Format, bias: int) -> int | None:
    return bias if FORMATS[format].configurable else None


@case(cycles=30_000, top=Codecs)
async def an_encoder_rounds_at_every_shift_and_holds_its_result_in_a_stall(rig: Rig[VectorConfig]) -> None:
    random, pins = rig.new_random(), Pins(rig, "encoder_")
    owed: Fields = {}
    for format, rounding, _ in product(NARROW_FORMATS, Rounding, range(4)):
        bias = random.choice(BIASES)
        actual = bias if FORMATS[format].configurable else FORMATS[format].bias
        ties = stimulus.boundaries(format, actual)
        hole = 3 * FORMATS[format].least_normal_code
        pools = (stimulus.ties_broken_by_one_bit(format, actual), stimulus.powers_of_two(), ties, ties[:hole])
        samples = [rig.rng.choice(stimulus.with_both_signs(pool), 60) for pool in pools]
        words = np.concatenate([stimulus.specials(format, actual), *samples])
        draws = np.array([sparse_or_dense(random, DRAW_BITS) for _ in words], np.uint16)
        used = draws if rounding is Rounding.STOCHASTIC else None
        codes, flags = formats.encode_with_draws(words.view("<f4"), format, _live(format, bias), used)
        for index, word in enumerate(words):
            pins.write(advance=1, format=format, bias=bias, rounding=rounding, value=word)
            await rig.step()
            pins.expect(owed)
            owed = {"code": int(codes[index])} | _flags(flags, index)
            pins.write(draw=draws[index])
            if random.random() < 0.2:
                pins.offer(random, advance=0, draw=draws[index])
                await rig.step()
                pins.expect(owed)


@case(cycles=30_000, top=Codecs)
async def a_decoder_widens_every_exponent_and_every_length_of_denormal(rig: Rig[VectorConfig]) -> None:
    random, pins = rig.new_random(), Pins(rig, "decoder_")
    for (format, spec), _ in product(NARROW_FORMATS.items(), range(16)):
        bias, top = random.choice(BIASES), 2**spec.exponent_bits - 1
        fractions = [
            0,
            *(1 << n | random.getrandbits(n) * noisy for n in range(spec.fraction_bits) for noisy in (0, 1)),
        ]
        codes = [
            random.getrandbits(spec.signed) << spec.magnitude_bits | exponent << spec.fraction_bits | fraction
            for fraction in fractions
            for exponent in (0, top, sparse_or_dense(random, spec.exponent_bits), random.randrange(top))
        ]
        values, flags = formats.decode_with_flags(
            np.array(codes, f"<u{spec.bits // 8}"), format, _live(format, bias)
        )
        for index, code in enumerate(codes):
            pins.write(format=format, bias=bias, code=code)
            await rig.step()
            pins.expect({"value": int(values.view("<u4")[index])} | _flags(flags, index))


@case(cycles=5000, top=Codecs)
async def a_products_operand_widens_as_cfloat8_143_in_any_format_but_152(rig: Rig[VectorConfig]) -> None:
    random, pins = rig.new_random(), Pins(rig, "widen_")
    for number, code in product(range(16), range(0, 256, 3)):
        bias = random.getrandbits(BIAS_BITS)
        format = Format.CFLOAT8_152 if number == Format.CFLOAT8_152.value else Format.CFLOAT8_143
        pins.write(format=number, bias=bias, code=code)
        await rig.step()
        pins.expect({"o": int(formats.decode(np.array([code]), format, bias).view("<u4")[0]) >> 16})
