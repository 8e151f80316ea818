"""The constrained-random generator of calls for `tensix_math`.

Its calls are concentrated on a few tiles, to make hazards. A "half" is one half of the result register, Dst,
which is acquired, filled, committed and drained as a unit.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ....hw.tensix.math.ports import DrainOp, MathOp, MatrixOp
from ....hw.tensix.sfpu.isa import MEMORY, Format, Opcode
from ....hw.tensix.tiles import FACE, FACES, TILE_QUADS, WORD_BITS
from .bench import BOTH, Bench, word

T = TypeVar("T")

TILE_ROWS = FACES * FACE
"""The vector unit's addresses count rows of a face."""
ADDRESSED_TILES = 16
UNLISTED_OP = 13
_OPS = (*MatrixOp, *list(MatrixOp)[:6], MatrixOp.PRODUCT, MatrixOp.ADD, UNLISTED_OP)
"""Mostly those that add to Dst, and so keep an earlier error in sight."""


class Thread:
    """One side's vector instructions. The sides share the registers, so each keeps to its own."""

    def __init__(self, bench: Bench, number: int) -> None:
        self._bench = bench
        self._number = number

    def give(self, layout: Any, opcode: Opcode, **fields: Any) -> None:
        instruction = word(layout, opcode=opcode, **fields)
        noise = int(self._bench.rig.rng.integers(1 << WORD_BITS))
        if self._number:
            self._bench.drain(DrainOp.VECTOR, instruction, noise)
        else:
            self._bench.math(MathOp.VECTOR, instruction, noise)

    def access(self, opcode: Opcode, register: int, tile: int, place: int) -> None:
        """A load or a store, of one of the tile's 32 vectors."""
        self._bench.history.append(f"{opcode.name} {tile}:{place} by thread {self._number}")
        address = tile * TILE_ROWS + 2 * place
        self.give(MEMORY, opcode, vd=4 * self._number + register, mod=Format.DEFAULT, address=address)

    def swap(self, first: tuple[int, int], second: tuple[int, int]) -> None:
        """Exchanges two vectors, each a tile and a place. Both are read and written, and neither is lost."""
        for opcode, vectors in ((Opcode.SFPLOAD, (first, second)), (Opcode.SFPSTORE, (second, first))):
            for register, vector in enumerate(vectors):
                self.access(opcode, register, *vector)


class Program:
    """Queues random calls on a bench. A fraction `careless` of them are omitted, repeated or out of range."""

    def __init__(self, bench: Bench, *, careless: float = 0) -> None:
        self._bench = bench
        self._rng = bench.rig.rng
        self._careless = careless
        self._tiles: list[int] = []

    def half(self, runs: int) -> None:
        """Fills a half with `runs` runs of matrix or vector instructions, and drains it."""
        bench = self._bench
        self._tiles = self._rng.choice(bench.model.tiles, 3, replace=False).tolist()
        self._protocol(bench.math, MathOp.ACQUIRE)
        for _ in range(runs):
            if self._chance(0.25):
                bench.math(MathOp.TILES, self._tile(), self._tile())
                self._vector(Thread(bench, 0))
            for _ in range(self._rng.integers(1, 5)):
                self._matrix()
        if self._chance(0.3):
            self._vector(Thread(bench, 0))
        bench.math(MathOp.COMMIT)
        self._slip(bench.math, MathOp.COMMIT, MathOp.COMMIT, 6, 7)
        self._drain()

    def _options(self) -> dict[str, Any]:
        """Random values for an instruction's fields, whether its operation reads them or not."""
        rng = self._rng
        return {
            "last_phase": self._pick([0, 0, 0, 1, 2, 3]),
            "skipped_faces": rng.integers(1 << FACES) if self._chance(0.3) else 0,
            "overwrite": self._chance(0.15),
            "stashed": rng.integers(BOTH + 1) if self._chance(0.4) else 0,
            "transpose": self._chance(0.3),
            "exchange": self._chance(0.3),
            "pooling": rng.integers(4),
            "first_weights": self._chance(0.3),
            "cut": rng.integers(4),
            "no_nan": self._chance(0.3),
            "flush": self._chance(0.3),
        }

    def _drain(self) -> None:
        bench = self._bench
        self._protocol(bench.drain, DrainOp.WAIT)
        for tile in self._tiles:
            if self._chance(0.25):
                bench.drain(DrainOp.TILES, self._tile(), self._tile())
                self._vector(Thread(bench, 1))
            bench.drain(DrainOp.SEND, self._beyond(tile))
        if self._chance(0.3):  # Most likely blank.
            bench.drain(DrainOp.SEND, int(self._rng.integers(bench.model.tiles)))
        if self._chance(0.3):  # It must not reach the half's next use.
            self._vector(Thread(bench, 1))
        bench.drain(DrainOp.RELEASE)
        self._slip(bench.drain, DrainOp.RELEASE, 3, 6, 7)

    def _protocol(self, side: Callable[..., object], op: MathOp | DrainOp) -> None:
        """Makes a call that the protocol requires: once, or when careless twice or not at all."""
        for _ in range(self._pick([0, 0, 2]) if self._chance(self._careless) else 1):
            side(op)

    def _slip(self, side: Callable[..., object], *ops: MathOp | DrainOp | int) -> None:
        """When careless, makes one of these calls out of turn, with random operands."""
        if self._chance(self._careless):
            side(self._pick(ops), *self._rng.integers(1 << WORD_BITS, size=2).tolist())

    def _matrix(self) -> None:
        op = self._pick(_OPS)
        free = self._rng.integers(BOTH + 1) if self._chance(0.5) else 0
        self._bench.matrix(op, self._tile(), free=free, **self._options())
        self._slip(self._bench.math, MathOp.ACQUIRE, 6, 7)

    def _vector(self, thread: Thread) -> None:
        def vector() -> tuple[int, int]:
            tile = self._pick(self._tiles) + self._bench.model.tiles * int(self._rng.integers(4))
            return tile % ADDRESSED_TILES, int(self._rng.integers(2 * TILE_QUADS))

        for _ in range(self._rng.integers(1, 4)):
            thread.swap(vector(), vector())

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
