"""The random numbers behind stochastic rounding."""

from collections.abc import Sequence

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from .formats import DRAW_BITS, SEED_BITS

BLOCK = data.StructLayout({"right": SEED_BITS, "left": SEED_BITS})
GROUP_LANES = BLOCK.size // DRAW_BITS
"""Lanes that take their draws from one block."""

# Multiples of the golden ratio: dense and unlike each other, so that no seed is a weak one.
ROUND_KEYS = tuple(0x9E3779B9 * (n + 1) % (1 << SEED_BITS) for n in range(18))
GROUP_KEY_STEP = 0x9E3779B97F4A7C15
SHARED_ROUNDS = 12
"""Rounds before the groups part ways."""

_FIRST_STAGE_ROUNDS = len(ROUND_KEYS) // 2


class RandomHash(wiring.Component):
    """Gives each lane a draw that depends only on `seed`, `count` and the lane, two advances later.

    The draws are a hash of those three: Feistel rounds with the round function of the Simon cipher.
    A hash needs no warm-up and has no stuck state. It is not meant to be secure.
    """

    advance: Signal
    seed: Signal
    count: Signal
    draws: data.View

    def __init__(self, *, lanes: int) -> None:
        self._lanes = lanes
        inputs = {"advance": In(1), "seed": In(SEED_BITS), "count": In(SEED_BITS)}
        super().__init__({**inputs, "draws": Out(data.ArrayLayout(DRAW_BITS, lanes))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        halfway = Signal(BLOCK.size, reset_less=True)
        first = _mix(m, Cat(self.seed, self.count), ROUND_KEYS[:_FIRST_STAGE_ROUNDS], "first")
        common = _mix(m, halfway, ROUND_KEYS[_FIRST_STAGE_ROUNDS:SHARED_ROUNDS], "common")
        blocks = [
            _mix(
                m, common ^ (GROUP_KEY_STEP * n % (1 << BLOCK.size)), ROUND_KEYS[SHARED_ROUNDS:], f"group{n}"
            )
            for n in range(-(-self._lanes // GROUP_LANES))
        ]
        draws = Signal(DRAW_BITS * self._lanes, reset_less=True)
        with m.If(self.advance):
            m.d.sync += [halfway.eq(first), draws.eq(Cat(*blocks))]
        m.d.comb += self.draws.eq(draws)
        return m


class RandomSource(wiring.Component):
    """A `RandomHash` of a seed that it keeps, and of the count since seeding.

    Nothing happens unless `advance` is high. `reseed` loads `seed` and clears the count, in time for a
    `take` in the same cycle. `take` uses up one count, and its `draws` show two advances later.
    Reset is a reseed with 0.
    """

    advance: Signal
    reseed: Signal
    seed: Signal
    take: Signal
    draws: data.View

    def __init__(self, *, lanes: int) -> None:
        if lanes < 1:
            raise ValueError(f"lanes must be at least 1, not {lanes}")
        self._lanes = lanes
        super().__init__(
            {
                "advance": In(1),
                "reseed": In(1),
                "seed": In(SEED_BITS),
                "take": In(1),
                "draws": Out(data.ArrayLayout(DRAW_BITS, lanes)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.hash = mixer = RandomHash(lanes=self._lanes)
        held_seed = Signal(SEED_BITS)
        count = Signal(SEED_BITS)
        m.d.comb += [
            mixer.advance.eq(self.advance),
            mixer.count.eq(Mux(self.reseed, 0, count)),
            mixer.seed.eq(Mux(self.reseed, self.seed, held_seed)),
            self.draws.eq(mixer.draws),
        ]
        with m.If(self.advance):
            m.d.sync += [held_seed.eq(mixer.seed), count.eq(mixer.count + self.take)]
        return m


def _mix(m: Module, block: Value, keys: Sequence[int], name: str) -> Value:
    """One Feistel round for each key."""
    halves = data.View(BLOCK, block)
    left, right = halves.left, halves.right
    for n, key in enumerate(keys):
        mixed = Signal(SEED_BITS, name=f"{name}_round{n}")
        m.d.comb += mixed.eq(right ^ key ^ left.rotate_left(2) ^ (left.rotate_left(1) & left.rotate_left(8)))
        left, right = mixed, left
    return Cat(right, left)
