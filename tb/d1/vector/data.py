"""Operand data for the vector pipeline's tests, and the map of the memory that holds it.

The "arena" is the region of SRAM that a test uses. It has read-only "pools" of random constants, biased
towards the corner cases of arithmetic, and scratch space for each thread. The `d1_vector` and `d1_node`
testbenches both use it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from random import Random

from ....hw.config import LINE_BYTES
from ....hw.numeric.formats import FP32
from ..scalar.snippets import interesting

POOL_BYTES = 8 * LINE_BYTES
SCRATCH_BYTES = 66 * LINE_BYTES
"""Room for 64 elements that are each in a line of their own."""
REACH = 200
"""No offset of a gather is further than this from 0."""


def _float(random: Random, exponent: int, bits: int = 32) -> int:
    """Random FP32 bits with this exponent field, or their top half if `bits` is 16.

    Many fractions are short, or next to a rounding tie at some narrower width.
    """
    width = FP32.fraction_bits
    noise, cut = (
        random.getrandbits(width),
        random.choice((0, 1, 12, 12, 15, 15, 19, 20, random.randrange(width))),
    )
    short = noise >> cut << cut
    fraction = random.choice((0, -1, noise, noise, short, short | 1 << cut, (short | 1 << cut) - 1))
    return (
        random.getrandbits(1) << FP32.magnitude_bits | exponent << width | fraction % 2**width
    ) >> 32 - bits


def _corner_exponent(random: Random) -> int:
    """Subnormals, Inf and NaN, values whose products reach those, and the ends of each integer's range."""
    integers = FP32.bias + random.choice((-1, 0, 7, 8, 15, 16, 23, 31, 32, 63, 64)) - random.getrandbits(1)
    return random.choice((0, 0, 1, 254, 255, 255, 63, 64, 190, 191, integers, integers, integers))


POOLS: Mapping[str, tuple[int, Callable[[Random], int]]] = {
    "corners": (4, lambda random: _float(random, _corner_exponent(random))),
    "moderate": (4, lambda random: _float(random, FP32.bias + random.randint(-3, 6))),
    "spread": (4, lambda random: _float(random, FP32.bias + random.randint(-40, 34))),
    "bfloat16": (2, lambda random: _float(random, FP32.bias + random.randint(-6, 4), 16)),
    "offsets": (
        4,
        lambda random: random.choice((0, 4, 62, 63, 64, -1, *random.sample(range(-REACH, REACH), 6))),
    ),
    "integers_0": (1, lambda random: random.choice((0, 1, 127, 128, 255, *random.randbytes(5)))),
    "integers_1": (2, lambda random: random.choice((interesting(random, 16), 0x7C00, 0x7F80, 0xFC01))),
    "integers_2": (4, lambda random: interesting(random, 32)),
    "integers_3": (8, lambda random: interesting(random, 64)),
}
"""Each pool's bytes an element, and how to draw one. Integers are named for their `size`."""


@dataclass(frozen=True)
class Arena:
    """From `base` up: the pools, which every thread reads, and then each thread's own scratch space."""

    base: int
    threads: int

    def pool(self, name: str) -> range:
        start = self.base + list(POOLS).index(name) * POOL_BYTES
        return range(start, start + POOL_BYTES)

    @property
    def constants(self) -> range:
        return range(self.base, self.base + len(POOLS) * POOL_BYTES)

    def scratch(self, thread: int) -> range:
        start = self.constants.stop + thread * SCRATCH_BYTES
        return range(start, start + SCRATCH_BYTES)

    @property
    def span(self) -> range:
        return range(self.base, self.scratch(self.threads).start)

    def lines(self, seed: int) -> dict[int, bytes]:
        """The arena's random initial contents, by line address."""
        random, lines = Random(seed), {}
        for address in self.span[::LINE_BYTES]:
            own = [name for name in POOLS if address in self.pool(name)]
            width, draw = POOLS[random.choice(own or list(POOLS))]
            values = (draw(random) % 256**width for _ in range(LINE_BYTES // width))
            lines[address] = b"".join(value.to_bytes(width, "little") for value in values)
        return lines
