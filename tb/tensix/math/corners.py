"""Tests of the matrix unit's arithmetic, on the operands of `operands.py`.

Each instruction has a tile of Dst to itself, so that no later rounding hides an error.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from ....hw.tensix.math.ports import MATRIX_INSTRUCTION, MathOp, MatrixOp, Pooling
from ....hw.tensix.tiles import Cut
from ....sim.golden.fp32 import SIGN, Bits
from ....sim.golden.tensix import fpu
from ....sim.golden.tensix.matrix import AS_FACES, DstTile, Instruction
from ....sim.golden.tiles import tilize, untilize
from ...kit import case
from ..tile_data import hard_words
from . import operands
from .bench import BOTH, SRC_A, SRC_B, Bench, MathRig, slowed, word
from .operands import SQUARE, Operands

FLOAT_MODES = [{"wide": wide, "fp16": fp16} for wide, fp16 in product((False, True), repeat=2)]


def trial(bench: Bench, op: MatrixOp, x: Operands, *, blank: bool = False, **fields: Any) -> None:
    """One instruction, into a Dst that is made to suit its result."""
    mode = bench.model.mode._replace(integer=bool(fields.get("integer")))
    bench.math(MathOp.ACQUIRE)
    if not blank:
        alone = DstTile()
        srcs = {"a": tilize(x.a).reshape(AS_FACES), "b": tilize(x.b).reshape(AS_FACES)}
        Instruction(word(MATRIX_INSTRUCTION, op=op, **fields)).run(srcs, alone, mode)
        # A maximum is tried against its equal, and a sum against what cancels it.
        rival = untilize(alone.words, SQUARE) ^ SIGN * (op is MatrixOp.POOL_MAX)
        bench.load(0, operands.dst_for(bench.rig.rng, x, rival, mode))
    bench.feed(a=x.a, b=x.b)
    ignored = {name: bench.rig.rng.integers(2) for name in ("cut", "flush", "no_nan")}
    bench.matrix(op, 0, free=BOTH, **fields, **ignored)
    bench.hand_over(0)


@case(cycles=slowed(8_000))
async def products_at_every_fidelity_in_every_format(rig: MathRig) -> None:
    bench = Bench(rig)
    for mode in FLOAT_MODES:
        await bench.configure(**mode)
        for last_phase in (0, 0, 1, 2, 3):
            x = operands.for_product(rig.rng, mode["fp16"])
            trial(bench, MatrixOp.PRODUCT, x, last_phase=last_phase)
        for pooling in Pooling:
            x = operands.for_product(rig.rng, mode["fp16"])
            trial(bench, MatrixOp.POOL_SUM, x, pooling=pooling, last_phase=rig.rng.integers(fpu.PHASES))
    await bench.settle()


@case(cycles=slowed(6_000))
async def element_wise_operations_in_every_format(rig: MathRig) -> None:
    bench = Bench(rig)
    for mode in FLOAT_MODES:
        await bench.configure(**mode)
        for last_phase in range(fpu.PHASES):
            x = operands.for_multiply(rig.rng, mode["fp16"])
            trial(bench, MatrixOp.MULTIPLY, x, last_phase=last_phase)
        for op, overwrite in product((MatrixOp.ADD, MatrixOp.SUBTRACT), (False, True)):
            x = operands.for_sum(rig.rng, mode["fp16"])
            trial(bench, op, x, overwrite=overwrite, last_phase=rig.rng.integers(fpu.PHASES))
    await bench.settle()


@case(cycles=slowed(8_000))
async def maxima_of_close_numbers_at_every_scale(rig: MathRig) -> None:
    bench = Bench(rig)
    for mode in FLOAT_MODES:
        await bench.configure(**mode)
        for pooling, blank in product(Pooling, (False, False, True, True)):
            x = operands.for_maximum(rig.rng, mode["fp16"])
            trial(bench, MatrixOp.POOL_MAX, x, blank=blank, pooling=pooling)
    await bench.settle()


@case(cycles=slowed(3_000))
async def integers_are_exact_and_saturate(rig: MathRig) -> None:
    bench = Bench(rig)
    await bench.configure(wide=True)
    for op, last_phase in product((MatrixOp.PRODUCT, MatrixOp.MULTIPLY), range(fpu.PHASES)):
        trial(bench, op, operands.for_integers(rig.rng), integer=1, last_phase=last_phase)
    await bench.configure(wide=True, fp16=True)
    for op in (MatrixOp.ADD, MatrixOp.SUBTRACT, MatrixOp.POOL_SUM, MatrixOp.PRODUCT):
        trial(bench, op, operands.for_integers(rig.rng), integer=1, last_phase=3)
    trial(bench, MatrixOp.POOL_MAX, operands.for_maximum(rig.rng, fp16=True), integer=1, blank=True)
    await bench.settle()


def _any_words(rng: np.random.Generator) -> Iterator[Bits]:
    """Matrices in which an exponent field is often 0, or has one bit set."""
    while True:
        words = hard_words(rng, 1).reshape(SQUARE)
        one_bit = (words & 0x807F_FFFF | (1 << rng.integers(9, size=SQUARE) >> 1) << 23).astype(np.uint32)
        yield np.where(rng.random(SQUARE) < 0.5, one_bit, words)


@case(cycles=slowed(8_000))
async def moves_cut_and_flush_but_never_round(rig: MathRig) -> None:
    bench = Bench(rig)
    words = _any_words(rig.rng)
    for mode in FLOAT_MODES[:3]:
        await bench.configure(**mode)
        for cut, flush in product(range(4), (False, True)):
            options = {"cut": cut, "flush": flush, "no_nan": flush ^ cut % 2}
            bench.math(MathOp.ACQUIRE)
            bench.feed(a=next(words))
            bench.matrix(MatrixOp.MOVE, 0, **options)
            bench.matrix(MatrixOp.MIRROR, 1, **options, free=SRC_A)
            bench.load(2, next(words))
            bench.matrix(MatrixOp.STASH_A, 2, **options)
            bench.matrix(MatrixOp.MOVE, 3, stashed=SRC_A)
            bench.hand_over(0, 1, 3)
    await bench.configure(wide=True)
    # Only arithmetic reads Src B.
    for cut in (Cut.WHOLE, Cut.BF16):
        bench.load(0, next(words))
        bench.matrix(MatrixOp.STASH_B, cut=cut)
        bench.feed(a=np.zeros(SQUARE, np.uint32))
        bench.matrix(MatrixOp.ADD, 1, stashed=SRC_B, free=SRC_A)
        bench.feed(a=np.zeros(SQUARE, np.uint32))
        bench.matrix(MatrixOp.ADD, 2, stashed=SRC_B, free=SRC_A, integer=1)
        bench.hand_over(1, 2)
    await bench.settle()
