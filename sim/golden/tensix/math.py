"""An untimed model of the `tensix_math` block: each call completes at once, or has to wait.

>>> model, ones = MathModel(), np.ones(1024, np.float32).view(np.uint32)
>>> model.a.append(ones), model.b.append(ones)
(None, None)
>>> model.math(MathOp.MATRIX, 0, 0).name  # A PRODUCT at LoFi.
'MATH_WITHOUT_ACQUIRE'
>>> model.drain(DrainOp.WAIT) is None
True
>>> _ = model.math(MathOp.COMMIT), model.drain(DrainOp.WAIT), model.drain(DrainOp.SEND, 0)
>>> set(model.o.popleft().view(np.float32).tolist())
{32.0}
"""

from collections import deque

import numpy as np

from ....hw.tensix.faults import Cause
from ....hw.tensix.math.ports import HALF_TILES, DrainOp, MathOp
from ....hw.tensix.tiles import DST_MODE
from ..bit_fields import split
from ..fp32 import Bits
from . import fpu
from .matrix import AS_FACES, STASHES, DstTile, Instruction
from .sfpu import DstMode, Sfpu

_MATH_THREAD = 0
_DRAIN_THREAD = 1

DstHalf = list[DstTile]
"""One buffer of the double-buffered Dst register, or all of Dst in `whole` mode."""


class MathModel:
    """Append tiles of 1,024 words to `a` and `b`, and take them from `o`. All three have no limit.

    `math` and `drain` give a call's cause. If the call has to wait, they change nothing and give None.
    """

    def __init__(self) -> None:
        self.a: deque[Bits] = deque()
        self.b: deque[Bits] = deque()
        self.o: deque[Bits] = deque()
        self.stashes = {src: np.zeros(AS_FACES, np.uint32) for src in "ab"}
        self.sfpu = Sfpu(self._vector_read, self._vector_write)
        self._configure(0)

    def _configure(self, word: int) -> None:
        self.sfpu.drain(_MATH_THREAD)
        self.sfpu.drain(_DRAIN_THREAD)
        fields = split(DST_MODE, word)
        self.mode = fpu.Mode(wide=bool(fields["wide"]), fp16=bool(fields["fp16"]))
        self.sfpu.mode = DstMode(wide=self.mode.wide, fp16=self.mode.fp16)
        self.whole = bool(fields["whole"])
        self.tiles = HALF_TILES << self.whole >> self.mode.wide
        self.computing: DstHalf | None = None
        self.committed: deque[DstHalf] = deque()
        self.draining: DstHalf | None = None

    @property
    def has_free_half(self) -> bool:
        in_use = len(self.committed) + bool(self.computing) + bool(self.draining)
        return in_use < (1 if self.whole else 2)

    def needs(self, op: MathOp | int, b: int = 0) -> list[str]:
        """Which of the queues "a" and "b" are empty, though the math call reads or frees them."""
        if op not in (MathOp.MATRIX, MathOp.MATRIX.value):
            return []
        return [src for src in Instruction(b).needs if not getattr(self, src)]

    def math(self, op: MathOp | int, a: int = 0, b: int = 0) -> Cause | None:
        match next((each for each in MathOp if op in (each, each.value)), None):
            case MathOp.CONFIGURE:
                self._configure(a)
            case MathOp.ACQUIRE if not self._acquire():
                return None
            case MathOp.COMMIT:
                if not self.computing:
                    return Cause.UNMATCHED_COMMIT
                self.sfpu.drain(_MATH_THREAD)
                self.committed.append(self.computing)
                self.computing = None
            case MathOp.TILES:
                cause = self._cause(max(a, b), self.computing, Cause.MATH_WITHOUT_ACQUIRE)
                return cause if self._acquire() else None
            case MathOp.MATRIX:
                cause = self._cause(a, self.computing, Cause.MATH_WITHOUT_ACQUIRE)
                if self.needs(op, b) or not (half := self._acquire()):
                    return None
                self.sfpu.drain(_MATH_THREAD)
                self._matrix(Instruction(b), half[a % self.tiles])
                return cause
            case MathOp.VECTOR:
                self.sfpu.execute(_MATH_THREAD, a)
        return Cause.NONE

    def drain(self, op: DrainOp | int, a: int = 0, b: int = 0) -> Cause | None:
        match next((each for each in DrainOp if op in (each, each.value)), None):
            case DrainOp.WAIT if not self._wait():
                return None
            case DrainOp.TILES:
                cause = self._cause(max(a, b), self.draining, Cause.PACK_WITHOUT_WAIT)
                return cause if self._wait() else None
            case DrainOp.SEND:
                cause = self._cause(a, self.draining, Cause.PACK_WITHOUT_WAIT)
                if not (half := self._wait()):
                    return None
                self.sfpu.drain(_DRAIN_THREAD)
                self.o.append(half[a % self.tiles].words.flatten())
                return cause
            case DrainOp.RELEASE:
                if not self.draining:
                    return Cause.UNMATCHED_RELEASE
                self.sfpu.drain(_DRAIN_THREAD)
                self.draining = None
            case DrainOp.VECTOR:
                self.sfpu.execute(_DRAIN_THREAD, a)
        return Cause.NONE

    def _cause(self, tile: int, half: DstHalf | None, warning: Cause) -> Cause:
        if tile >= self.tiles:
            return Cause.DST_INDEX
        return Cause.NONE if half else warning

    def _acquire(self) -> DstHalf | None:
        if not self.computing and self.has_free_half:
            self.sfpu.drain(_MATH_THREAD)
            self.computing = [DstTile() for _ in range(self.tiles)]
        return self.computing

    def _wait(self) -> DstHalf | None:
        if not self.draining and self.committed:
            self.sfpu.drain(_DRAIN_THREAD)
            self.draining = self.committed.popleft()
        return self.draining

    def _matrix(self, instruction: Instruction, dst: DstTile) -> None:
        if instruction.op in STASHES:
            faces = instruction.faces
            self.stashes[STASHES[instruction.op]][faces] = instruction.copied(dst.words[faces])
        srcs = {
            src: self.stashes[src] if src in instruction.stashed else getattr(self, src)[0].reshape(AS_FACES)
            for src in instruction.reads
        }
        instruction.run(srcs, dst, self.mode)
        for src in instruction.frees:
            getattr(self, src).popleft()

    def _vector_tile(self, thread: int, tile: int) -> DstTile:
        """A side that holds no half gets a tile that nothing else sees."""
        half = (self.computing, self.draining)[thread]
        return half[tile % self.tiles] if half else DstTile()

    def _vector_read(self, thread: int, tile: int, elements: fpu.Integers) -> Bits:
        return self._vector_tile(thread, tile).words.take(elements)

    def _vector_write(self, thread: int, tile: int, elements: fpu.Integers, words: Bits) -> None:
        self._vector_tile(thread, tile).put(elements, fpu.held(words, self.mode))
