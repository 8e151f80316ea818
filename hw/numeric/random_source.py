"""A counter-based random number generator, for stochastic rounding."""

import math
from collections.abc import Sequence

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from .formats import DRAW_BITS, SEED_BITS

BLOCK = data.StructLayout({"right": SEED_BITS, "left": SEED_BITS})
"""The two halves of the Feistel network's state."""
GROUP_LANES = BLOCK.size // DRAW_BITS
"""Lanes that take their draws from one block."""

# Multiples of the golden ratio: dense and unlike each other, so that no seed is a weak one.
ROUND_KEYS = tuple(0x9E3779B9 * (n + 1) % (1 << SEED_BITS) for n in range(18))
GROUP_KEY_STEP = 0x9E3779B97F4A7C15
"""Group n XORs n times this into its block, so that the groups' draws differ."""
SHARED_ROUNDS = 12
"""Rounds that are built once for all the groups. Each group then has its own copy of the rest."""

_FIRST_STAGE_ROUNDS = len(ROUND_KEYS) // 2 - 1
"""One short of half, which leaves the caller time to choose the seed and the count."""


class RandomHash(wiring.Component):
    """Gives each lane a draw that depends only on `seed`, `count` and the lane, two advances later.

    The draws are a hash of those three: a Feistel network with the round function of the Simon cipher,
    in two pipeline stages. A hash needs no warm-up and has no stuck state. It is not meant to be secure.
    """

    advance: Signal
    """The enable of both pipeline registers."""
    seed: Signal
    """Selects the sequence."""
    count: Signal
    """The position in that sequence."""
    draws: data.View
    """An array of `DRAW_BITS` random bits for each lane, from a register."""

    def __init__(self, *, lanes: int) -> None:
        self._lanes = lanes
        inputs = {"advance": In(1), "seed": In(SEED_BITS), "count": In(SEED_BITS)}
        super().__init__({**inputs, "draws": Out(data.ArrayLayout(DRAW_BITS, lanes))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        s1_block = _feistel(m, Cat(self.seed, self.count), ROUND_KEYS[:_FIRST_STAGE_ROUNDS], "s1")

        s2_block = Signal(BLOCK.size, reset_less=True)
        common = _feistel(m, s2_block, ROUND_KEYS[_FIRST_STAGE_ROUNDS:SHARED_ROUNDS], "s2_common")
        group_blocks = []
        for group in range(math.ceil(self._lanes / GROUP_LANES)):
            group_key = GROUP_KEY_STEP * group % (1 << BLOCK.size)
            group_blocks.append(
                _feistel(m, common ^ group_key, ROUND_KEYS[SHARED_ROUNDS:], f"s2_group{group}")
            )

        draws = Signal(DRAW_BITS * self._lanes, reset_less=True)
        with m.If(self.advance):
            m.d.sync += [s2_block.eq(s1_block), draws.eq(Cat(*group_blocks))]
        m.d.comb += self.draws.eq(draws)
        return m


class RandomSource(wiring.Component):
    """A `RandomHash` with registers for its seed and its count. Reset is a reseed with 0."""

    advance: Signal
    """The pipeline's enable. Nothing changes while it is low."""
    reseed: Signal
    """Loads `seed` and clears the count, in time for a `take` in the same cycle."""
    seed: Signal
    """The new seed."""
    take: Signal
    """Uses up one count, whose `draws` show two advances later."""
    draws: data.View
    """An array of `DRAW_BITS` random bits for each lane."""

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
        m.submodules.hash = hasher = RandomHash(lanes=self._lanes)
        current_seed = Signal(SEED_BITS)
        count = Signal(SEED_BITS)
        m.d.comb += [
            hasher.advance.eq(self.advance),
            hasher.count.eq(Mux(self.reseed, 0, count)),
            hasher.seed.eq(Mux(self.reseed, self.seed, current_seed)),
            self.draws.eq(hasher.draws),
        ]
        with m.If(self.advance):
            m.d.sync += [current_seed.eq(hasher.seed), count.eq(hasher.count + self.take)]
        return m


def _feistel(m: Module, block: Value, keys: Sequence[int], name: str) -> Value:
    """`block` after one Feistel round for each key. Combinational."""
    halves = data.View(BLOCK, block)
    left = halves.left
    right = halves.right
    for number, key in enumerate(keys):
        # Simon's round function, whose only non-linear part is one AND for each bit.
        nonlinear = left.rotate_left(1) & left.rotate_left(8)
        new_left = Signal(SEED_BITS, name=f"{name}_round{number}")
        m.d.comb += new_left.eq(right ^ key ^ left.rotate_left(2) ^ nonlinear)
        right = left
        left = new_left
    return Cat(right, left)
