"""An untimed model of the `tensix_math` block: each call completes at once, or has to wait.

>>> model, ones = MathModel(), np.full(1024, fp32.ONE)
>>> model.a.append(ones), model.b.append(ones)
(None, None)
>>> model.math(MathOp.MULTIPLY, 0, 0b11).name
'MATH_WITHOUT_ACQUIRE'
>>> model.drain(DrainOp.WAIT) is None
True
>>> _ = model.math(MathOp.COMMIT), model.drain(DrainOp.WAIT), model.drain(DrainOp.SEND, 0)
>>> set(model.o.popleft().view(np.float32).tolist())
{32.0}
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from ....hw.numeric.matmul.dot_lane import TERMS
from ....hw.tensix.faults import Cause
from ....hw.tensix.math.ports import (
    DST_MODE,
    FREE,
    HALF_TILES,
    INSTRUCTION,
    REGISTERS,
    DrainOp,
    Keep,
    MathOp,
    Source,
    VectorOp,
)
from ....hw.tensix.tiles import FACE, FACES, TILE, WORD_BITS
from .. import fp32
from ..bit_fields import split
from ..fp32 import Bits, Truths
from ..matmul import dot
from ..tiles import BF16_BITS, tilize, to_bf16, untilize

_ELEMENT = np.arange(FACE * FACE)
_KEPT = {
    Keep.ALL: _ELEMENT >= 0,
    Keep.COLUMN: _ELEMENT % FACE == 0,
    Keep.ROW: _ELEMENT < FACE,
    Keep.FIRST: _ELEMENT == 0,
}


def _mask(holds: Truths) -> Bits:
    return holds * ~np.uint32(0)


OPERATIONS: dict[VectorOp, Callable[[Bits, Bits, Bits], Bits]] = {
    VectorOp.FMA: lambda a, b, c: fp32.fma(a, b, c)[0],
    VectorOp.MINIMUM: lambda a, b, c: fp32.minimum(a, b)[0],
    VectorOp.MAXIMUM: lambda a, b, c: fp32.maximum(a, b)[0],
    VectorOp.EQUAL: lambda a, b, c: _mask(fp32.equal(a, b)[0]),
    VectorOp.LESS: lambda a, b, c: _mask(fp32.less(a, b)[0]),
    VectorOp.LESS_EQUAL: lambda a, b, c: _mask(fp32.less_equal(a, b)[0]),
    VectorOp.SELECT: lambda a, b, c: a & c | b & ~c,
    VectorOp.AND: lambda a, b, c: a & b,
    VectorOp.OR: lambda a, b, c: a | b,
    VectorOp.XOR: lambda a, b, c: a ^ b,
    VectorOp.ADD_INT: lambda a, b, c: a + b,
    VectorOp.SUBTRACT_INT: lambda a, b, c: a - b,
    VectorOp.LESS_INT: lambda a, b, c: _mask(a.view(np.int32) < b.view(np.int32)),
    VectorOp.SHIFT_LEFT: lambda a, b, c: a << b % WORD_BITS,
    VectorOp.SHIFT_RIGHT: lambda a, b, c: a >> b % WORD_BITS,
    VectorOp.SHIFT_RIGHT_SIGNED: lambda a, b, c: (a.view(np.int32) >> b % WORD_BITS).astype(np.uint32),
}
"""Each vector operation, on arrays of words."""


def product(a: Bits, b: Bits, c: Bits) -> Bits:
    """c + aᵀ·b for tiles of words, in FP32, as `MULTIPLY` leaves it in the accumulators."""
    x, y, total = (untilize(t, (TILE, TILE)).view(np.float32) for t in (a & BF16_BITS, b & BF16_BITS, c))
    for k in range(0, TILE, TERMS):
        total = dot(x.T[:, None, k : k + TERMS], y.T[None, :, k : k + TERMS], total)
    return tilize(total.view(np.uint32))[0]


class DstHalf:
    """One buffer of the double-buffered Dst register, or all of Dst in `whole` mode. It starts blank."""

    def __init__(self, tiles: int) -> None:
        self.words = np.zeros((tiles, FACES, FACE * FACE), np.uint32)
        self.written = np.zeros((tiles, FACES), bool)


class MathModel:
    """Append tiles of 1,024 words to `a` and `b`, and take them from `o`. All three have no limit.

    `math` and `drain` give a call's cause. If the call has to wait, they change nothing and give None.
    """

    def __init__(self) -> None:
        self.a: deque[Bits] = deque()
        self.b: deque[Bits] = deque()
        self.o: deque[Bits] = deque()
        self.registers = np.zeros((REGISTERS, FACE * FACE), np.uint32)
        self._configure(0)

    def _configure(self, mode: int) -> None:
        self.wide, self.whole = map(bool, split(DST_MODE, mode).values())
        self.tiles = HALF_TILES << self.whole >> self.wide
        self.computing: DstHalf | None = None
        self.committed: deque[DstHalf] = deque()
        self.draining: DstHalf | None = None
        self._reads = self._writes = 0
        self._accumulating: int | None = None

    @property
    def has_free_half(self) -> bool:
        in_use = len(self.committed) + bool(self.computing) + bool(self.draining)
        return in_use < (1 if self.whole else 2)

    def needs(self, op: MathOp | int, a: int = 0) -> list[str]:
        """Which of the queues "a" and "b" are empty, though the call reads or frees them."""
        code = getattr(op, "value", op)
        if code == MathOp.VECTOR.value:
            i = split(INSTRUCTION, a)
            sources = (i["a"], i["b"], i["c"])
            free = split(FREE, i["free"])
            named = [src for src in "ab" if free[src] or Source[f"SRC_{src.upper()}"].value in sources]
        else:
            named = "ab" if code == MathOp.MULTIPLY.value else ""
        return [src for src in named if not getattr(self, src)]

    def math(self, op: MathOp | int, a: int = 0, b: int = 0) -> Cause | None:
        match next((each for each in MathOp if op in (each, each.value)), None):
            case MathOp.CONFIGURE:
                self._configure(a)
            case MathOp.ACQUIRE if not self._acquire():
                return None
            case MathOp.COMMIT:
                if not self.computing:
                    return Cause.UNMATCHED_COMMIT
                self._end_accumulation(self.computing)
                self.committed.append(self.computing)
                self.computing = None
            case MathOp.TILES:
                self._reads = a % self.tiles
                self._writes = b % self.tiles
                return Cause.DST_INDEX if max(a, b) >= self.tiles else Cause.NONE
            case MathOp.MULTIPLY | MathOp.VECTOR as op:
                cause = Cause.NONE if self.computing else Cause.MATH_WITHOUT_ACQUIRE
                if self.needs(op, a):
                    return None
                half = self._acquire()
                if not half:
                    return None
                if op is MathOp.MULTIPLY:
                    self._multiply(half, a, b)
                else:
                    self._vector(half, a, b)
                return Cause.DST_INDEX if op is MathOp.MULTIPLY and a >= self.tiles else cause
        return Cause.NONE

    def drain(self, op: DrainOp | int, a: int = 0) -> Cause | None:
        match next((each for each in DrainOp if op in (each, each.value)), None):
            case DrainOp.WAIT if not self._wait():
                return None
            case DrainOp.SEND:
                cause = Cause.NONE if self.draining else Cause.PACK_WITHOUT_WAIT
                half = self._wait()
                if not half:
                    return None
                self.o.append(half.words[a % self.tiles].flatten())
                return Cause.DST_INDEX if a >= self.tiles else cause
            case DrainOp.RELEASE:
                if not self.draining:
                    return Cause.UNMATCHED_RELEASE
                self.draining = None
        return Cause.NONE

    def _acquire(self) -> DstHalf | None:
        if not self.computing and self.has_free_half:
            self.computing = DstHalf(self.tiles)
        return self.computing

    def _wait(self) -> DstHalf | None:
        if not self.draining and self.committed:
            self.draining = self.committed.popleft()
        return self.draining

    def _end_accumulation(self, half: DstHalf) -> None:
        """Ends a run of products into one tile. Only then does a 16-bit Dst round the sum."""
        if self._accumulating is not None and not self.wide:
            half.words[self._accumulating] = to_bf16(half.words[self._accumulating])
        self._accumulating = None

    def _multiply(self, half: DstHalf, index: int, free: int) -> None:
        tile = index % self.tiles
        if tile != self._accumulating:
            self._end_accumulation(half)
        half.words[tile].flat = product(self.a[0], self.b[0], half.words[tile])
        half.written[tile] = True
        self._accumulating = tile
        self._free(free)

    def _vector(self, half: DstHalf, instruction: int, scalar: int) -> None:
        self._end_accumulation(half)
        i = split(INSTRUCTION, instruction)
        a, b, c = (self._read(half, i[name], i["face"], scalar) for name in "abc")
        if i["swaps"] and i["a"] < REGISTERS:
            a = a[_ELEMENT ^ 1 << i["swap_bit"]]
        result = OPERATIONS[VectorOp(i["op"])](
            a ^ fp32.SIGN * i["negate_a"], b, c ^ fp32.SIGN * i["negate_c"]
        )
        result = result * _KEPT[Keep(i["keep"])]
        if i["to_dst"]:
            half.words[self._writes, i["face"]] = result if self.wide else to_bf16(result)
            half.written[self._writes, i["face"]] = True
        else:
            self.registers[i["register"]] = result
        self._free(i["free"])

    def _read(self, half: DstHalf, code: int, face: int, scalar: int) -> Bits:
        source = next((each for each in Source if each.value == code), Source.ZERO)
        match source:
            case Source.SRC_A | Source.SRC_B:
                return (self.a if source is Source.SRC_A else self.b)[0].reshape(FACES, -1)[face]
            case Source.DST_OR_LEAST if not half.written[self._reads, face]:
                word = fp32.SIGN | fp32.INFINITY
            case Source.DST | Source.DST_OR_LEAST:
                return half.words[self._reads, face]
            case Source.SCALAR | Source.ZERO | Source.ONE:
                word = {Source.SCALAR: scalar, Source.ZERO: 0, Source.ONE: fp32.ONE}[source]
            case _:
                return self.registers[code]
        return np.full(FACE * FACE, word, np.uint32)

    def _free(self, free: int) -> None:
        for src, freed in split(FREE, free).items():
            if freed:
                getattr(self, src).popleft()
