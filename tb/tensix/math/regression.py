"""The `tensix_math` testbench. In every case the bench checks each beat, each cause, and `idle`."""

from itertools import product

import numpy as np

from ....hw.config import TensixMathConfig
from ....hw.tensix.faults import Cause
from ....hw.tensix.math.ports import DrainOp, MathOp, MatrixOp
from ....hw.tensix.tiles import FACES, TILE, WORD_BITS
from ...kit import case
from .bench import BOTH, SRC_A, Bench, MathRig, slowed
from .programs import Program, Thread

REGRESSION = (TensixMathConfig(), TensixMathConfig(rows_per_cycle=1, queue=2))

MODES = list(product((False, True), repeat=2))


async def one_product(bench: Bench) -> None:
    """Every element of B is 2, and A's columns count from 1. The calls are spaced out, to be read."""
    rig = bench.rig
    pause = 20
    columns = np.tile(np.arange(1, TILE + 1, dtype=np.float32), (TILE, 1))
    bench.math(MathOp.ACQUIRE)
    await rig.step(pause)
    bench.feed(a=columns.view(np.uint32), b=np.full_like(columns, 2).view(np.uint32))
    bench.matrix(MatrixOp.PRODUCT, last_phase=3, free=BOTH)
    await rig.step(pause)
    await rig.until(lambda: rig.read("status_finished"))
    bench.math(MathOp.COMMIT)
    bench.drain(DrainOp.WAIT)
    await rig.until(lambda: not bench.drain_driver.calls)
    bench.drain(DrainOp.SEND, 0)
    await rig.drain()
    bench.drain(DrainOp.RELEASE)
    await rig.step(pause)


@case(cycles=slowed(1_000))
async def showcase(rig: MathRig) -> None:
    """One product alone.

    Then each other operation and some vector moves, whose tile is sent while the other half takes a product.
    """
    bench = Bench(rig)
    with rig.in_view():
        await one_product(bench)
    bench.math(MathOp.ACQUIRE)
    bench.matrix(MatrixOp.MIRROR)
    for op in (MatrixOp.POOL_MAX, MatrixOp.MULTIPLY, MatrixOp.POOL_SUM, MatrixOp.STASH_A, MatrixOp.SUBTRACT):
        bench.matrix(op, last_phase=1, transpose=1)
    Thread(bench, 0).swap((0, 0), (0, 31))
    bench.hand_over(0)
    bench.math(MathOp.ACQUIRE)
    bench.matrix(MatrixOp.PRODUCT, 1, stashed=SRC_A, free=BOTH)
    bench.hand_over(1)
    await bench.settle()


@case(cycles=slowed(3_000))
async def every_cause_in_every_mode(rig: MathRig) -> None:
    bench = Bench(rig)
    for wide, whole in MODES:
        await bench.configure(wide=wide, whole=whole)
        tiles = (16 if whole else 8) // (2 if wide else 1)
        beyond = [1 << bit for bit in range(tiles.bit_length() - 1, WORD_BITS)]
        assert bench.math(MathOp.COMMIT) is Cause.UNMATCHED_COMMIT
        assert bench.drain(DrainOp.RELEASE) is Cause.UNMATCHED_RELEASE
        if wide == whole:
            assert bench.matrix(MatrixOp.ADD, tiles + 1, free=BOTH) is Cause.DST_INDEX
        else:
            assert bench.matrix(MatrixOp.ADD, 1, free=BOTH) is Cause.MATH_WITHOUT_ACQUIRE
        assert bench.math(MathOp.TILES, tiles - 1, tiles - 1) is Cause.NONE
        bench.math(MathOp.COMMIT)
        assert bench.drain(DrainOp.SEND, tiles + 1) is Cause.DST_INDEX
        assert bench.drain(DrainOp.SEND, tiles - 1) is Cause.NONE
        assert bench.drain(DrainOp.TILES, tiles - 1, tiles - 1) is Cause.NONE
        bench.drain(DrainOp.RELEASE)

        assert bench.math(MathOp.TILES) is Cause.MATH_WITHOUT_ACQUIRE
        for index in beyond:
            assert bench.math(MathOp.TILES, index, 0) is bench.math(MathOp.TILES, 0, index) is Cause.DST_INDEX
        bench.math(MathOp.COMMIT)
        first = DrainOp.SEND if wide else DrainOp.TILES
        assert bench.drain(first, tiles - 1, 0) is Cause.PACK_WITHOUT_WAIT
        for index in beyond:
            assert (
                bench.drain(DrainOp.TILES, index, 0)
                is bench.drain(DrainOp.TILES, 0, index)
                is Cause.DST_INDEX
            )
    await bench.settle()


@case(cycles=slowed(2_000))
async def configure_blanks_and_frees_dst_but_leaves_src_and_the_stashes(rig: MathRig) -> None:
    bench = Bench(rig)
    bench.pace(o=0.5)
    for wide in (True, False):
        bench.fill_stashes()
        bench.matrix(MatrixOp.MOVE, 2)
        bench.math(MathOp.COMMIT)
        bench.drain(DrainOp.SEND, 2)
        bench.matrix(MatrixOp.PRODUCT, 1, last_phase=3)
        await bench.configure(wide=wide)
        bench.matrix(MatrixOp.POOL_MAX, 0, stashed=BOTH)
        bench.hand_over(0, 1, 2)
        bench.matrix(MatrixOp.PRODUCT, 1, free=BOTH)
        bench.hand_over(1)
    await bench.settle()


@case(cycles=slowed(40_000))
async def random_programs_with_each_stream_slow_in_turn(rig: MathRig) -> None:
    bench = Bench(rig)
    paces = [{}, {"o": 0.7}, {"a": 0.7}, {"math": 0.9}, {"b": 0.7}, {"drain": 0.9}, {}]
    paces.append(dict.fromkeys(("a", "b", "math", "drain", "o"), 0.3))
    modes = [(False, False, False), (True, False, False)] * 2
    modes += [(False, False, True), (False, True, False), (False, True, True), (True, True, False)]
    for pace, (wide, whole, fp16) in zip(paces, rig.rng.permutation(modes).tolist(), strict=True):
        await bench.configure(wide=wide, whole=whole, fp16=fp16)
        bench.pace(**pace)
        bench.fill_stashes()
        bench.hand_over()
        program = Program(bench, careless=0.25)
        for runs in rig.rng.permutation([1, 1, 3, 4, 6]).tolist():
            program.half(runs)
    await bench.settle()


@case(cycles=slowed(4_000))
async def a_reset_in_mid_traffic_leaves_nothing(rig: MathRig) -> None:
    bench = Bench(rig)
    for cycles in (12, 22, 30, 45, 60, 75, 100, 130):
        await bench.configure(wide=True, whole=cycles % 2 == 1, fp16=True)
        bench.matrix(MatrixOp.MOVE, 1, free=SRC_A)
        bench.matrix(MatrixOp.STASH_A, 1)
        Thread(bench, 0).swap((1, 0), (0, 0))
        bench.hand_over(1, 0, 1)
        for tile in (0, 1, 0, 1):
            bench.matrix(MatrixOp.PRODUCT, tile, last_phase=1, free=BOTH)
        await rig.step(cycles)
        await bench.reset()
        await rig.step()
        assert rig.read("idle") and bench.status() == {"finished", "drained"}
        bench.matrix(MatrixOp.ADD, 0, free=BOTH, skipped_faces=rig.rng.integers(1 << FACES))
        bench.hand_over(0, 1)
        await bench.settle()
