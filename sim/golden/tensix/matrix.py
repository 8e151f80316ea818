"""What one matrix instruction of `tensix_math` does to a tile of Dst: its steps, in order."""

import numpy as np

from ....hw.tensix.math.ports import FREE, MATRIX_INSTRUCTION, MatrixOp, Pooling
from ....hw.tensix.tiles import FACE, FACES, TILE, Cut
from ..bit_fields import split
from ..fp32 import INFINITY, SIGN, Bits
from ..tiles import tilize, untilize
from . import fpu

BLOCK_ROWS = 8
POOL_ROWS = 4
AS_FACES = (FACES, FACE, FACE)

_POOLS = {
    Pooling.COLUMNS: [(0, 0), (2, 0), (1, 1), (3, 1)],
    Pooling.ROWS: [(0, 0), (1, 0), (2, 2), (3, 2)],
    Pooling.ALL: [(0, 3), (1, 3), (2, 3), (3, 3)],
    Pooling.LAST: [(3, 0)],
}
"""Each face of Src A in turn, with the face of Dst that it goes into."""
_READ_BOTH = (
    MatrixOp.PRODUCT,
    MatrixOp.ADD,
    MatrixOp.SUBTRACT,
    MatrixOp.MULTIPLY,
    MatrixOp.POOL_SUM,
    MatrixOp.POOL_MAX,
)
_READS = {**dict.fromkeys(_READ_BOTH, "ab"), MatrixOp.MOVE: "a", MatrixOp.MIRROR: "a"}
STASHES = {MatrixOp.STASH_A: "a", MatrixOp.STASH_B: "b"}


class DstTile:
    """A tile of Dst, by face, row and column. It starts blank, and the words of a blank block are 0."""

    def __init__(self) -> None:
        self.words = np.zeros(AS_FACES, np.uint32)
        self.blank = np.ones((FACES, FACE // BLOCK_ROWS), bool)

    def make_blank(self, faces: list[int]) -> None:
        self.words[faces] = 0
        self.blank[faces] = True

    def put(self, elements: fpu.Integers, words: Bits) -> None:
        """Writes single elements, which are numbered in the order of the faces."""
        self.words.put(elements, words)
        self.blank.put(elements // (BLOCK_ROWS * FACE), False)


class Instruction:
    """A `MATRIX_INSTRUCTION`, decoded. `op` is None if its code is not listed."""

    def __init__(self, word: int) -> None:
        self._fields = fields = split(MATRIX_INSTRUCTION, word)
        self.op = next((op for op in MatrixOp if op.value == fields["op"]), None)
        self.frees, self.stashed = (
            [src for src, bit in split(FREE, fields[name]).items() if bit] for name in ("free", "stashed")
        )
        self.reads = _READS.get(self.op, "") if self.op else ""
        self.faces = [face for face in range(FACES) if not fields["skipped_faces"] >> face & 1]

    @property
    def needs(self) -> list[str]:
        """The Srcs whose oldest tile it reads or frees."""
        return [src for src in "ab" if src in self.frees or (src in self.reads and src not in self.stashed)]

    def copied(self, words: Bits) -> Bits:
        to = next((cut for cut in (Cut.TF32, Cut.BF16) if cut.value == self._fields["cut"]), Cut.WHOLE)
        if self._fields["no_nan"]:
            words = words & SIGN | np.minimum(words & ~SIGN, INFINITY)
        return fpu.cut(words, to, flush=bool(self._fields["flush"]))

    def run(self, srcs: dict[str, Bits], dst: DstTile, mode: fpu.Mode) -> None:
        """Does all but a stash. `srcs` has the faces of each Src that it `reads`."""
        if self.op is MatrixOp.BLANK:
            dst.make_blank(self.faces)
        if not self.reads:
            return
        mode = mode._replace(integer=bool(self._fields["integer"]))
        a = srcs["a"][[0, 2, 1, 3]] if self._fields["exchange"] else srcs["a"]
        a = a.swapaxes(1, 2) if self._fields["transpose"] else a
        if self.op in (MatrixOp.POOL_SUM, MatrixOp.POOL_MAX):
            steps = [step for step in _POOLS[Pooling(self._fields["pooling"])] if step[1] in self.faces]
            overwritten = {into for _, into in steps if self._fields["overwrite"]}
            for face, into in steps:
                weights = srcs["b"][0 if self._fields["first_weights"] else face]
                is_blank = dst.blank[into, 0] or into in overwritten
                self._pool(weights, a[face], dst.words[into, :POOL_ROWS], mode, is_blank=is_blank)
                dst.blank[into, 0] = False
                overwritten.discard(into)
            return
        if self._fields["overwrite"]:
            dst.make_blank(self.faces)
        dst.words[self.faces] = self._whole_tile(a, srcs.get("b", a), dst.words, mode)[self.faces]
        dst.blank[self.faces] = False

    @property
    def _phases(self) -> int:
        return self._fields["last_phase"] + 1

    def _whole_tile(self, a: Bits, b: Bits, dst: Bits, mode: fpu.Mode) -> Bits:
        match self.op:
            case MatrixOp.PRODUCT:
                b, a, dst = (untilize(x, (TILE, TILE)) for x in (b, a, dst))
                return tilize(fpu.product(b, a, dst, self._phases, mode)).reshape(AS_FACES)
            case MatrixOp.ADD:
                return fpu.add(a, b, dst, mode)
            case MatrixOp.SUBTRACT:
                return fpu.add(a, b ^ SIGN, dst, mode)
            case MatrixOp.MULTIPLY:
                return fpu.multiply(a, b, dst, self._phases, mode)
            case MatrixOp.MIRROR:
                mirrored = np.zeros_like(a)
                mirrored[:, 0] = mirrored[:, :, 0] = a[:, 0]
                a = mirrored
        return fpu.held(self.copied(a), mode)

    def _pool(self, weights: Bits, face: Bits, rows: Bits, mode: fpu.Mode, *, is_blank: bool) -> None:
        """Pools one face into these rows of Dst."""
        if self.op is MatrixOp.POOL_SUM:
            rows[:] = fpu.product(weights[:POOL_ROWS], face, 0 if is_blank else rows, self._phases, mode)
        else:
            before = np.full(FACE, fpu.BLANK_MAXIMUM) if is_blank else rows[0]
            rows[0] = fpu.maximum(weights[0], face, before, mode)
            rows[1:] = 0
