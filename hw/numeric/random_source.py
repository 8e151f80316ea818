"""A counter-based random number generator, for stochastic rounding."""

import math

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

_CUTS = {2: (8, 17), 3: (6, 12, 18)}
"""By latency, how many rounds come before each pipeline register."""


class RandomHash(wiring.Component):
    """Gives each lane a draw that depends only on `seed`, `count` and the lane, `latency` advances later.

    The draws are a hash of those three: a Feistel network with the round function of the Simon cipher,
    in that many stages. A hash needs no warm-up and has no stuck state. It is not meant to be secure.
    """

    advance: Signal
    """The enable of the pipeline registers."""
    seed: Signal
    """Selects the sequence."""
    count: Signal
    """The position in that sequence."""
    draws: data.View
    """An array of `DRAW_BITS` random bits for each lane. At most one round follows their register."""

    def __init__(self, *, lanes: int, latency: int = 2) -> None:
        if latency not in _CUTS:
            raise ValueError(f"latency must be 2 or 3, not {latency}")
        self._lanes = lanes
        self._latency = latency
        inputs = {"advance": In(1), "seed": In(SEED_BITS), "count": In(SEED_BITS)}
        super().__init__({**inputs, "draws": Out(data.ArrayLayout(DRAW_BITS, lanes))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        blocks: list[Value] = [Cat(self.seed, self.count)]
        for number, key in enumerate(ROUND_KEYS):
            if number == SHARED_ROUNDS:
                groups = range(math.ceil(self._lanes / GROUP_LANES))
                blocks = [blocks[0] ^ (GROUP_KEY_STEP * group % (1 << BLOCK.size)) for group in groups]
            blocks = [_feistel_round(m, each, key, f"round{number}_{n}") for n, each in enumerate(blocks)]
            if number + 1 in _CUTS[self._latency]:
                blocks = [self._register(m, each, f"block{number}_{n}") for n, each in enumerate(blocks)]
        m.d.comb += self.draws.eq(Cat(blocks))
        return m

    def _register(self, m: Module, block: Value, name: str) -> Value:
        register = Signal(BLOCK.size, name=name, reset_less=True)
        with m.If(self.advance):
            m.d.sync += register.eq(block)
        return register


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


def _feistel_round(m: Module, block: Value, key: int, name: str) -> Value:
    """`block` after one round. Combinational."""
    halves = data.View(BLOCK, block)
    left = halves.left
    # Simon's round function, whose only non-linear part is one AND for each bit.
    nonlinear = left.rotate_left(1) & left.rotate_left(8)
    new_left = Signal(SEED_BITS, name=name)
    m.d.comb += new_left.eq(halves.right ^ key ^ left.rotate_left(2) ^ nonlinear)
    return Cat(left, new_left)
