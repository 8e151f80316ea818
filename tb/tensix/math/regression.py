"""The `tensix_math` testbench. In every case the bench checks each beat, each cause, and `idle`."""

from itertools import product

import numpy as np

from ....hw.config import TensixMathConfig
from ....hw.tensix.faults import Cause
from ....hw.tensix.math.ports import DrainOp, Keep, MathOp, Source, VectorOp
from ....hw.tensix.tiles import FACES, TILE
from ....sim.golden.fp32 import Bits
from ....sim.golden.tiles import tilize
from ...kit import case
from ..tile_data import CORNERS, hard_words, plain_words
from .bench import FREE_BOTH, Bench, MathRig
from .programs import Program

REGRESSION = (TensixMathConfig(),)

MODES = list(product((False, True), repeat=2))


def with_corners(words: Bits, rng: np.random.Generator, share: float) -> Bits:
    return np.where(rng.random(words.shape) < share, rng.choice(CORNERS, words.shape), words)


async def one_product(bench: Bench) -> None:
    """Every element of A is 2, and B's columns count from 1. The calls are spaced out, to be read."""
    rig = bench.rig
    pause = 20
    columns = tilize(np.tile(np.arange(1, TILE + 1, dtype=np.float32), (TILE, 1)))
    operands = iter([np.full_like(columns, 2), columns])
    bench.supply = lambda rng, count: next(operands).reshape(count, -1).view(np.uint32)
    bench.math(MathOp.ACQUIRE)
    await rig.step(pause)
    bench.math(MathOp.MULTIPLY, 0, FREE_BOTH)
    await rig.step(pause)
    await rig.until(lambda: rig.read("status_finished"))
    bench.math(MathOp.COMMIT)
    bench.drain(DrainOp.WAIT)
    await rig.until(lambda: not bench.drain_driver.calls)
    bench.drain(DrainOp.SEND, 0)
    await rig.drain()
    bench.drain(DrainOp.RELEASE)
    await rig.step(pause)
    bench.supply = plain_words


@case(cycles=2_500)
async def showcase(rig: MathRig) -> None:
    """One product alone.

    Then two into one tile and a ReLU of it, which is sent while the other half takes a product.
    """
    bench = Bench(rig)
    with rig.in_view():
        await one_product(bench)
    bench.math(MathOp.ACQUIRE)
    for _ in range(2):
        bench.math(MathOp.MULTIPLY, 0, FREE_BOTH)
    for face in range(FACES):
        bench.vector(VectorOp.MAXIMUM, a=Source.DST, face=face, to_dst=1)
    bench.hand_over(0)
    bench.math(MathOp.ACQUIRE)
    bench.math(MathOp.MULTIPLY, 1, FREE_BOTH)
    bench.hand_over(1)
    await bench.settle()


@case(cycles=3_000)
async def every_vector_operation_on_corner_values(rig: MathRig) -> None:
    bench = Bench(rig)
    bench.supply = lambda rng, tiles: with_corners(hard_words(rng, tiles), rng, 0.5)
    await bench.configure(wide=True)
    for op in VectorOp:
        bench.math(MathOp.ACQUIRE)
        bench.vector(VectorOp.OR, a=Source.SRC_A, face=FACES - 1, free=FREE_BOTH)
        for face in range(FACES):
            signs = {"negate_a": face % 2, "negate_c": face // 2}
            bench.vector(op, a=Source.SRC_A, b=Source.SRC_B, c=Source.R0, face=face, to_dst=1, **signs)
        bench.hand_over(0)
    await bench.settle()


@case(cycles=2_000)
async def every_source_swap_and_keep(rig: MathRig) -> None:
    bench = Bench(rig)
    await bench.configure(wide=True, whole=True)
    bench.math(MathOp.ACQUIRE)
    bench.fill_registers()
    bench.vector(VectorOp.OR, a=Source.SRC_B, face=1, to_dst=1)
    # Each source is read at a face that is written in tile 0, or is blank, and only a register is swapped.
    reads = [{"a": code, "swaps": 1, "swap_bit": code % 8} for code in [*range(16), 14, 14, 13, 13]]
    for n, fields in enumerate([*reads, *({"b": Source.SRC_A, "keep": keep} for keep in Keep)]):
        bench.math(MathOp.TILES, 0, 1 + n // FACES)
        bench.vector(VectorOp.OR, 0x1234_5678, **fields, face=n % FACES, to_dst=1)
    bench.math(MathOp.TILES, 0, 7)
    for bit in range(8):
        bench.vector(VectorOp.ADD_INT, a=Source.R0, b=Source.R0, swaps=1, swap_bit=bit)
        bench.vector(VectorOp.XOR, a=Source.R0, b=Source.R1, swaps=1, swap_bit=7 - bit, register=1)
    bench.vector(VectorOp.XOR, a=Source.R0, b=Source.R1, to_dst=1)
    bench.hand_over(*range(8))
    await bench.settle()


@case(cycles=lambda config: 1_500 + 6_000 // config.rows_per_cycle)
async def a_16_bit_dst_rounds_at_each_write_and_a_run_of_products_is_one(rig: MathRig) -> None:
    bench = Bench(rig)
    bench.math(MathOp.ACQUIRE)
    bench.math(MathOp.MULTIPLY, 1, FREE_BOTH)
    await bench.settle()  # Time does not end a run, nor does a call that does nothing to Dst.
    bench.math(MathOp.TILES, 1, 0)
    bench.math(MathOp.ACQUIRE)
    for tile in (1, 2, 1):
        bench.math(MathOp.MULTIPLY, tile, FREE_BOTH)
    bench.vector(VectorOp.OR)
    bench.math(MathOp.MULTIPLY, 1, FREE_BOTH)

    bench.supply = lambda rng, tiles: with_corners(plain_words(rng, tiles), rng, 0.01)
    bench.math(MathOp.MULTIPLY, 3, FREE_BOTH)
    bench.supply = hard_words
    for tile, face in product((0, 4), range(FACES)):
        bench.math(MathOp.TILES, 0, tile)
        bench.vector(VectorOp.OR, a=Source.SRC_B if tile else Source.SRC_A, face=face, to_dst=1)
    bench.hand_over(*range(5))
    await bench.settle()


@case(cycles=lambda config: 3_000 + 6_000 // config.rows_per_cycle)
async def every_cause_in_every_mode(rig: MathRig) -> None:
    bench = Bench(rig)
    for wide, whole in MODES:
        await bench.configure(wide=wide, whole=whole)
        tiles = (16 if whole else 8) // (2 if wide else 1)
        assert bench.math(MathOp.COMMIT) is Cause.UNMATCHED_COMMIT
        assert bench.drain(DrainOp.RELEASE) is Cause.UNMATCHED_RELEASE
        assert bench.math(MathOp.TILES, tiles - 1, tiles - 1) is Cause.NONE
        assert bench.math(MathOp.TILES, tiles, 0) is Cause.DST_INDEX
        assert bench.math(MathOp.TILES, 0, 1 << 31 | tiles - 1) is Cause.DST_INDEX
        if wide == whole:
            assert bench.math(MathOp.MULTIPLY, tiles + 1, FREE_BOTH) is Cause.DST_INDEX
        else:
            assert bench.math(MathOp.MULTIPLY, 1, FREE_BOTH) is Cause.MATH_WITHOUT_ACQUIRE
        assert bench.vector(VectorOp.OR, a=Source.ONE, to_dst=1) is Cause.NONE
        bench.math(MathOp.COMMIT)
        assert bench.drain(DrainOp.SEND, tiles + 1) is Cause.DST_INDEX
        assert bench.drain(DrainOp.SEND, tiles - 1) is Cause.NONE
        bench.drain(DrainOp.RELEASE)

        assert bench.vector(VectorOp.OR, a=Source.SRC_A, face=2, to_dst=1) is Cause.MATH_WITHOUT_ACQUIRE
        bench.math(MathOp.COMMIT)
        assert bench.drain(DrainOp.SEND, tiles - 1) is Cause.PACK_WITHOUT_WAIT
    await bench.settle()


@case(cycles=lambda config: 2_000 + 6_000 // config.rows_per_cycle)
async def configure_blanks_and_frees_dst_but_leaves_src(rig: MathRig) -> None:
    bench = Bench(rig)
    bench.pace(o=0.5)
    for wide in (True, False):
        bench.math(MathOp.TILES, 2, 2)
        bench.vector(VectorOp.OR, a=Source.SRC_A, to_dst=1)
        bench.math(MathOp.COMMIT)
        bench.drain(DrainOp.SEND, 2)
        bench.math(MathOp.MULTIPLY, 1)
        await bench.configure(wide=wide)
        bench.vector(VectorOp.OR, a=Source.SRC_B, b=Source.DST_OR_LEAST, face=3, to_dst=1)
        bench.hand_over(0, 1, 2)
        bench.math(MathOp.MULTIPLY, 1, FREE_BOTH)
        bench.hand_over(1)
    await bench.settle()


@case(cycles=lambda config: 40_000 + 100_000 // config.rows_per_cycle)
async def random_programs_with_each_stream_slow_in_turn(rig: MathRig) -> None:
    bench = Bench(rig)
    paces = [{}, {"o": 0.8}, {"a": 0.6}, {"math": 0.9}, {"b": 0.6}, {"drain": 0.98}, {}]
    paces.append(dict.fromkeys(("a", "b", "math", "drain", "o"), 0.3))
    bench.fill_registers()
    modes = [(False, False), (True, False)] * 3 + [(False, True), (True, True)]
    for pace, mode in zip(paces, rig.rng.permutation(modes).tolist(), strict=True):
        await bench.configure(wide=mode[0], whole=mode[1])
        bench.pace(**pace)
        program = Program(bench, careless=0.25)
        for runs, products in rig.rng.permutation(
            [(6, 0.5), (8, 0), (1, 0.5), (1, 1), (4, 1), (3, 0.3)]
        ).tolist():
            program.half(int(runs), products)
    await bench.settle()


@case(cycles=lambda config: 5_000 + 10_000 // config.rows_per_cycle)
async def a_reset_in_mid_traffic_leaves_nothing(rig: MathRig) -> None:
    bench = Bench(rig)
    for cycles in (20, 75, 130, 190):
        await bench.configure(wide=True, whole=cycles < 100)
        bench.math(MathOp.TILES, 1, 1)
        bench.vector(VectorOp.OR, a=Source.SRC_A, to_dst=1)
        bench.hand_over(1, 0, 1)
        for tile in (0, 1, 0):
            bench.math(MathOp.MULTIPLY, tile, FREE_BOTH)
        await rig.step(cycles)
        await bench.reset()
        await rig.step()
        assert rig.read("idle") and bench.status() == {"finished", "drained"}
        bench.vector(VectorOp.OR, a=Source.SRC_B, face=1, to_dst=1)
        bench.math(MathOp.MULTIPLY, 0, FREE_BOTH)
        bench.hand_over(0, 1)
        await bench.settle()
