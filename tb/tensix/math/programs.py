"""The constrained-random generator for `tensix_math`, which `regression.py` uses.

Its calls are concentrated on a few tiles, faces and registers, to make hazards. A "half" is one half of the
result register, Dst, which is acquired, filled, committed and drained as a unit.
"""

from collections.abc import Sequence
from typing import TypeVar

from ....hw.tensix.math.ports import REGISTERS, DrainOp, Keep, MathOp, Source, VectorOp
from ....hw.tensix.tiles import FACES, WORD_BITS
from ..tile_data import hard_words, plain_words
from .bench import FREE_BOTH, Bench

T = TypeVar("T")

_TAME_OPS = (VectorOp.FMA, VectorOp.FMA, VectorOp.FMA, VectorOp.MINIMUM, VectorOp.MAXIMUM)
_WILD_OPS = (*VectorOp, *[VectorOp.FMA, VectorOp.XOR, VectorOp.ADD_INT, VectorOp.SUBTRACT_INT] * 3)
"""Mostly those that keep every bit of a wrong operand in sight."""
_UNLISTED_SOURCE = 15


class Program:
    """Queues random calls on a bench. A fraction `careless` of them are omitted, repeated or out of range."""

    def __init__(self, bench: Bench, *, careless: float = 0) -> None:
        self._bench, self._rng, self._careless = bench, bench.rig.rng, careless
        self._tiles: list[int] = []
        self._recent = [0, 1]
        self._face = 0
        self._wild = False

    def half(self, runs: int, products: float) -> None:
        """Fills a half with `runs` runs of products or vector instructions, and drains it.

        `products` is the chance that a run is of matrix products. A half with none is "wild": it applies any
        operation to any bit pattern, which would hide an error in a product.
        """
        bench, self._wild = self._bench, not products
        bench.supply = hard_words if self._wild else plain_words
        self._tiles = self._rng.choice(bench.model.tiles, 3, replace=False).tolist()
        self._protocol(MathOp.ACQUIRE)
        bench.math(MathOp.TILES, self._tile(), self._tile())
        for _ in range(runs):
            multiplies = self._chance(products)
            for _ in range(self._rng.integers(1, 4 if multiplies else 10)):
                (self._multiply if multiplies else self._vector)()
        if self._wild:
            self._show_registers()
            bench.supply = plain_words
            bench.vector(VectorOp.OR, free=FREE_BOTH)
            bench.fill_registers()
        bench.math(MathOp.COMMIT)
        self._slip(MathOp.COMMIT, MathOp.COMMIT, 6, 7)
        self._drain()

    def _drain(self) -> None:
        bench = self._bench
        self._protocol(DrainOp.WAIT)
        for tile in self._tiles:
            bench.drain(DrainOp.SEND, self._beyond(tile))
        if self._chance(0.3):  # Most likely blank.
            bench.drain(DrainOp.SEND, int(self._rng.integers(bench.model.tiles)))
        bench.drain(DrainOp.RELEASE)
        if self._chance(self._careless):
            bench.drain(self._pick([DrainOp.RELEASE, 3]))

    def _protocol(self, op: MathOp | DrainOp) -> None:
        """Makes a call that the protocol requires: once, or when careless twice or not at all."""
        for _ in range(self._pick([0, 0, 2]) if self._chance(self._careless) else 1):
            self._bench.math(op) if isinstance(op, MathOp) else self._bench.drain(op)

    def _slip(self, *ops: MathOp | int) -> None:
        """When careless, makes one of these calls out of turn, with random operands."""
        if self._chance(self._careless):
            self._bench.math(self._pick(ops), *self._rng.integers(1 << WORD_BITS, size=2).tolist())

    def _multiply(self) -> None:
        self._bench.math(MathOp.MULTIPLY, self._tile(), int(self._rng.integers(4)))
        self._slip(MathOp.ACQUIRE, 6, 7)
        if self._chance(0.2):  # It must not end a run of products.
            self._bench.math(MathOp.TILES, self._tile(), self._tile())

    def _vector(self) -> None:
        rng, bench = self._rng, self._bench
        if self._chance(0.25):
            bench.math(MathOp.TILES, self._tile(), self._tile())
        if self._chance(0.3):
            self._face = int(rng.integers(FACES))
        register, to_dst = int(rng.integers(REGISTERS)), self._chance(0.5)
        bench.vector(
            self._pick(_WILD_OPS if self._wild else _TAME_OPS),
            int(rng.choice(bench.supply(rng, 1)[0])),
            **{name: self._source(name) for name in "abc"},
            face=self._face,
            negate_a=self._chance(0.3),
            negate_c=self._chance(0.3),
            swaps=self._chance(0.4),
            swap_bit=rng.integers(8),
            keep=rng.integers(4) if self._chance(0.15) else Keep.ALL,
            register=register,
            to_dst=to_dst,
            free=rng.integers(4) if self._chance(0.15) else 0,
        )
        if not to_dst:
            self._recent = [register, self._recent[0]]

    def _source(self, operand: str) -> Source | int:
        if operand == "b" and not self._wild:  # So that products of products do not grow.
            return self._pick([Source.SRC_A, Source.SRC_B, Source.SCALAR, Source.ONE])
        rare = [*Source, _UNLISTED_SOURCE] if self._wild else range(Source.DST_OR_LEAST.value)
        return self._pick(
            [*self._recent, Source.DST, Source.SRC_A, Source.SRC_B, *map(self._pick, [rare] * 2)]
        )

    def _show_registers(self) -> None:
        """XORs every vector register into the first tile, so that a wrong one reaches the output."""
        self._bench.math(MathOp.TILES, self._tiles[0], self._tiles[0])
        for register in range(REGISTERS):
            self._bench.vector(VectorOp.XOR, a=register, b=Source.DST, face=register % FACES, to_dst=1)

    def _tile(self) -> int:
        return self._beyond(self._pick(self._tiles))

    def _beyond(self, tile: int) -> int:
        """`tile`, or when careless an index that is out of range."""
        tiles = self._bench.model.tiles
        high = self._pick([tiles, tiles, 1 << int(self._rng.integers(tiles.bit_length(), WORD_BITS))])
        return tile + high * self._chance(self._careless / 2)

    def _chance(self, share: float) -> bool:
        return self._rng.random() < share

    def _pick(self, choices: Sequence[T]) -> T:
        return choices[int(self._rng.integers(len(choices)))]
