"""The test environment of `tensix_math`, which every test in this folder builds on.

It drives the two call ports, `math` and `drain`, and supplies tiles for the input registers, Src A and Src B.
A scoreboard compares each output tile with the reference model, `MathModel`.
"""

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from ....hw.config import TensixMathConfig
from ....hw.tensix.faults import Cause
from ....hw.tensix.math.ports import FREE, MATRIX_INSTRUCTION, DrainOp, MathOp, MatrixOp
from ....hw.tensix.tiles import DST_MODE, TILE_BEATS, TILE_QUADS, WORD_BITS
from ....sim.golden.fp32 import Bits
from ....sim.golden.tensix.math import MathModel
from ....sim.golden.tiles import tilize
from ...kit import Rig, pack
from ..tile_bench import IdleCheck
from ..tile_data import expect_tile, show_beat
from . import operands

MathRig = Rig[TensixMathConfig]
SRC_A, SRC_B = (1 << FREE[src].offset for src in "ab")
BOTH = SRC_A | SRC_B
"""Values of an instruction's `free` and `stashed`."""
STATUS = [
    f"status_{name}" for name in ("needs_a", "needs_b", "multiplying", "vectoring", "finished", "drained")
]


def word(layout: Any, **fields: Any) -> int:
    """Packs `fields` by `layout`. Those left out are zero, and a code need not be one that its enum lists."""
    return sum(int(getattr(value, "value", value)) << layout[name].offset for name, value in fields.items())


def slowed(cycles: int) -> Callable[[TensixMathConfig], int]:
    """Scales a number of cycles at the default `rows_per_cycle`."""
    return lambda config: cycles * TensixMathConfig().rows_per_cycle // config.rows_per_cycle


class Call(NamedTuple):
    """A queued call, with the cause that the model expects it to return."""

    op: MathOp | DrainOp | int
    a: int
    b: int
    cause: Cause
    beats: dict[str, int]
    """How many must move on each stream before the calls up to this one have had their effect."""


class Caller:
    """The driver of one call port. It idles in a fraction `idle` of the cycles, and checks each cause."""

    def __init__(self, rig: MathRig, side: str, done: str) -> None:
        self.calls: deque[Call] = deque()
        self.idle = 0.0
        self.cycles: list[int] = []
        """When each call was taken."""
        self._rig, self._side, self._done = rig, side, done
        self.reset()
        rig.each_cycle(self._step)

    def reset(self) -> None:
        self.calls.clear()
        self._offering = False
        self._owed: dict[str, int] = {}
        self._rig.write(f"{self._side}_valid", 0)

    def _step(self) -> None:
        rig, side = self._rig, self._side
        if self._owed and rig.read(self._done):
            for stream, beats in self._owed.items():
                assert len(rig.monitor(stream).beats) >= beats, (
                    f"{self._done} is high, but {stream} is not done"
                )
            self._owed = {}
        if self._offering:
            if rig.read(f"{side}_op") == MathOp.VECTOR.value:
                assert rig.read(f"{side}_room") == rig.read(f"{side}_ready")
            if not rig.read(f"{side}_ready"):
                return
            call, cause = self.calls.popleft(), Cause(rig.read(f"{side}_cause"))
            assert cause is call.cause, f"{side} gave {cause} for {call}"
            self.cycles.append(rig.cycle)
            self._owed = call.beats
            self._put(rig.rng.integers(8), *rig.rng.integers(1 << WORD_BITS, size=2))
        self._offering = bool(self.calls) and rig.rng.random() >= self.idle
        rig.write(f"{side}_valid", self._offering)
        if self._offering:
            self._put(*self.calls[0][:3])

    def _put(self, *values: object) -> None:
        for name, value in zip(("op", "a", "b"), values, strict=True):
            self._rig.write(f"{self._side}_{name}", value)


class Bench:
    """Queues calls for the block, and expects the reference model's results.

    The model executes each call as it is queued, so a test must queue them in an order in which none has to
    wait. The two callers then run as far ahead of each other as the block lets them. When a call needs a Src
    that is empty, that gets a tile of ordinary numbers. `feed` gives it another first.
    """

    def __init__(self, rig: MathRig) -> None:
        self.rig = rig
        self.model = MathModel()
        self.sources = {src: rig.source(src, 0) for src in "ab"}
        self.sink = rig.sink("o", 0)
        self.math_driver = Caller(rig, "math", "status_finished")
        self.drain_driver = Caller(rig, "drain", "status_drained")
        self._board = rig.scoreboard("o", show_beat)
        self._beats = dict.fromkeys("abo", 0)
        self.history: list[str] = []
        """The instructions since the last `RELEASE`, for a mismatch's message."""
        IdleCheck(rig, ["math", "drain", "a", "b", "o"], ["a_ready", "b_ready", "o_valid", *STATUS])

    def pace(self, *, a: float = 0, b: float = 0, math: float = 0, drain: float = 0, o: float = 0) -> None:
        """Sets the fraction of cycles in which each port is stalled."""
        self.sources["a"].idle = a
        self.sources["b"].idle = b
        self.math_driver.idle = math
        self.drain_driver.idle = drain
        self.sink.stall = o

    def feed(self, **matrices: Bits) -> None:
        """Sends a 32×32 matrix of words to each Src that is named."""
        for src, matrix in matrices.items():
            tile = tilize(matrix)[0]
            getattr(self.model, src).append(tile)
            for quad in tile.reshape(TILE_QUADS, -1):
                self.sources[src].send({"data": pack(quad, WORD_BITS)})

    def math(self, op: MathOp | int, a: int = 0, b: int = 0) -> Cause:
        for src in self.model.needs(op, b):
            self.feed(**{src: operands.ordinary(self.rig.rng)})
        held = {src: len(getattr(self.model, src)) for src in "ab"}
        cause = self.model.math(op, a, b)
        assert cause is not None, f"the case's {op} would wait for a later call"
        for src, tiles in held.items():
            self._beats[src] += TILE_QUADS * (tiles - len(getattr(self.model, src)))
        self.math_driver.calls.append(Call(op, a, b, cause, {src: self._beats[src] for src in "ab"}))
        return cause

    def drain(self, op: DrainOp | int, a: int = 0, b: int | None = None) -> Cause:
        """Without `b`, that word is noise."""
        b = int(self.rig.rng.integers(1 << WORD_BITS)) if b is None else b
        cause = self.model.drain(op, a, b)
        assert cause is not None, f"the case's {op} would wait for a later call"
        if self.model.o:
            number = self._beats["o"] // TILE_BEATS
            origin = f"SEND {a}, which is tile {number} on o, in {self.model.mode}, after {self.history}"
            expect_tile(self._board, self.model.o.popleft(), origin)
            self._beats["o"] += TILE_BEATS
        if op is DrainOp.RELEASE:
            self.history = []
        self.drain_driver.calls.append(Call(op, a, b, cause, {"o": self._beats["o"]}))
        return cause

    def matrix(self, op: MatrixOp | int, tile: int = 0, **fields: Any) -> Cause:
        """Queues a matrix instruction. The bits of the word beyond its fields are noise."""
        shown = "".join(f" {name}={int(getattr(x, 'value', x))}" for name, x in fields.items() if x)
        self.history.append(f"{getattr(op, 'name', op)} {tile}{shown}")
        noise = int(self.rig.rng.integers(1 << WORD_BITS)) & -(1 << MATRIX_INSTRUCTION.size)
        return self.math(MathOp.MATRIX, tile, noise | word(MATRIX_INSTRUCTION, op=op, **fields))

    def load(self, tile: int, matrix: Bits) -> None:
        """Moves a matrix into Dst through Src A, which must be empty."""
        self.feed(a=matrix)
        self.matrix(MatrixOp.MOVE, tile, free=SRC_A)

    def fill_stashes(self) -> None:
        """Writes both, since they are undefined until then. It uses tile 0."""
        for op in (MatrixOp.STASH_A, MatrixOp.STASH_B):
            self.matrix(MatrixOp.MOVE, free=SRC_A)
            self.matrix(op)

    def hand_over(self, *tiles: int) -> None:
        """Commits the current half of Dst, sends these of its tiles, and releases it."""
        self.math(MathOp.COMMIT)
        self.drain(DrainOp.WAIT)
        for tile in tiles:
            self.drain(DrainOp.SEND, tile)
        self.drain(DrainOp.RELEASE)

    async def configure(self, *, wide: bool = False, whole: bool = False, fp16: bool = False) -> None:
        """Changes Dst's mode straight after the earlier calls, while their commands may still be running."""
        await self.rig.until(lambda: not self.drain_driver.calls)
        self.math(MathOp.CONFIGURE, word(DST_MODE, wide=wide, whole=whole, fp16=fp16))
        await self.rig.until(lambda: not self.math_driver.calls)

    async def settle(self) -> None:
        rig = self.rig
        await rig.until(lambda: not self.math_driver.calls and not self.drain_driver.calls)
        await rig.drain()
        await rig.step()
        await rig.until(lambda: rig.read("idle"))
        assert self.status() == {"finished", "drained"}, f"at rest, the status is {self.status()}"

    def status(self) -> set[str]:
        return {port.removeprefix("status_") for port in STATUS if self.rig.read(port)}

    async def reset(self) -> None:
        self.math_driver.reset()
        self.drain_driver.reset()
        await self.rig.reset()
        self.model = MathModel()
        self._beats = {stream: len(self.rig.monitor(stream).beats) for stream in "abo"}
