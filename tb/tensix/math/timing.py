"""Directed timing tests of `tensix_math`: its throughput, what each call blocks on, and its status.

They run on `bench.py`, which checks the results as usual.
"""

from collections import Counter
from typing import Any

import numpy as np

from ....hw.tensix.math.ports import DrainOp, MathOp, MatrixOp, Pooling
from ....hw.tensix.sfpu.isa import Opcode
from ....hw.tensix.tiles import TILE_QUADS
from ...kit import case
from . import operands
from .bench import BOTH, SRC_A, SRC_B, Bench, MathRig, slowed
from .programs import UNLISTED_OP, Thread

ONE_PASS = ("ADD", "SUBTRACT", "MOVE", "MIRROR", "STASH_A", "STASH_B", "BLANK")
CYCLES: list[tuple[MatrixOp, dict[str, Any], int]] = [
    *((MatrixOp.PRODUCT, {"last_phase": phase}, 16 * (phase + 1)) for phase in range(4)),
    *((MatrixOp.MULTIPLY, {"last_phase": phase}, 8 * (phase + 1)) for phase in range(4)),
    *((MatrixOp[name], {"last_phase": 3}, 8) for name in ONE_PASS),
    (MatrixOp.PRODUCT, {"skipped_faces": 0b1010}, 16),
    (MatrixOp.POOL_SUM, {"pooling": Pooling.COLUMNS, "last_phase": 1}, 32),
    (MatrixOp.POOL_SUM, {"pooling": Pooling.ALL}, 32),
    (MatrixOp.POOL_SUM, {"pooling": Pooling.LAST, "last_phase": 2}, 24),
    (MatrixOp.POOL_MAX, {"pooling": Pooling.ROWS, "last_phase": 3}, 16),
]
"""The table on the block's page."""


async def sleep(bench: Bench) -> set[str]:
    """Runs until the block has been idle for eight cycles, and returns the status flags that are set."""
    rig, quiet = bench.rig, 0
    while quiet < 8:
        await rig.step()
        quiet = quiet + 1 if rig.read("idle") and not any(rig.monitor(s).transferred for s in "abo") else 0
    return bench.status()


@case(cycles=slowed(12_000))
async def each_instruction_takes_the_cycles_that_the_page_gives(rig: MathRig) -> None:
    """Once the queue is full, a call is taken whenever an instruction starts. They all write one tile."""
    bench = Bench(rig)
    bench.math(MathOp.ACQUIRE)
    for op, fields, cycles in CYCLES:
        for _ in range(rig.config.queue + 6):
            bench.matrix(op, **fields)
        await bench.settle()
        gaps = np.diff(bench.math_driver.cycles[-4:]).tolist()
        # A pool's time is the pipeline's latency, to which a narrower unit adds only its longer step.
        pooling = cycles // 8 * (7 + slowed(1)(rig.config))
        expected = pooling if "pooling" in fields else slowed(cycles)(rig.config)
        assert set(gaps) == {expected}, f"{op.name} with {fields} took {gaps} cycles"
    await bench.settle()


@case(cycles=slowed(2_500))
async def lofi_products_keep_their_rate_with_fresh_tiles_and_across_commits(rig: MathRig) -> None:
    bench = Bench(rig)
    period = slowed(16)(rig.config)
    busy: Counter[str] = Counter()
    rig.each_cycle(lambda: busy.update(bench.status()))
    halves = [(0, 0, 0, 1, 0, 1, 0, 1), (7, 6, 5, 7, 6, 5, 7, 6), (2, 2, 3, 3, 1, 2, 1, 1), (0, 1, 3, 3, 3)]
    for tiles in halves:
        bench.math(MathOp.ACQUIRE)
        for tile in tiles:
            bench.matrix(MatrixOp.PRODUCT, tile, free=BOTH)
        bench.hand_over(*set(tiles))
    await bench.settle()
    # From the fourth on, a tile comes in when a product frees its place. A COMMIT may take a cycle.
    gaps = np.diff(rig.monitor("a").cycles[3 * TILE_QUADS :: TILE_QUADS]).tolist()
    assert sum(gaps) <= period * len(gaps) + len(halves) - 1, f"products took {gaps} cycles"
    products = sum(map(len, halves))
    assert period * products <= busy["multiplying"] <= period * (products + 1)
    assert not busy["vectoring"]


@case(cycles=slowed(1_500))
async def vector_instructions_and_sends_keep_their_rates(rig: MathRig) -> None:
    bench = Bench(rig)
    bench.matrix(MatrixOp.MOVE, free=SRC_A)
    await bench.settle()
    busy: Counter[str] = Counter()
    rig.each_cycle(lambda: busy.update(bench.status()))
    for number, driver in enumerate((bench.math_driver, bench.drain_driver)):
        for place in range(32):
            Thread(bench, number).access(Opcode.SFPLOAD, place % 4, 0, place)
        await bench.settle()
        gaps = np.diff(driver.cycles[-20:]).tolist()
        assert set(gaps) == {1}, f"thread {number}'s instructions took {gaps} cycles"
        if not number:
            bench.math(MathOp.COMMIT)
            bench.drain(DrainOp.WAIT)
    assert busy["vectoring"] >= 64 and not busy["multiplying"]

    for tile in (0, 1, 0, 0):
        bench.drain(DrainOp.SEND, tile)
    await bench.settle()
    assert set(np.diff(rig.monitor("o").cycles)) == {1}


@case(cycles=slowed(2_000))
async def an_instruction_sleeps_until_the_srcs_that_it_reads_or_frees_are_full(rig: MathRig) -> None:
    bench = Bench(rig)
    bench.fill_stashes()
    await bench.settle()
    for needs, op, fields in [
        ("ab", MatrixOp.PRODUCT, {"free": BOTH}),
        ("a", MatrixOp.MOVE, {}),
        ("b", MatrixOp.BLANK, {"free": BOTH}),
        ("", MatrixOp.ADD, {"stashed": BOTH}),
        ("", MatrixOp.STASH_A, {}),
        ("b", MatrixOp.POOL_MAX, {"stashed": SRC_A, "free": SRC_B}),
        ("a", MatrixOp.MULTIPLY, {"stashed": SRC_B, "free": SRC_A}),
        ("ab", MatrixOp.SUBTRACT, {"stashed": BOTH, "free": BOTH}),
        ("ab", UNLISTED_OP, {"free": BOTH}),
    ]:
        bench.pace(a=1, b=1)
        bench.matrix(op, **fields)
        for count, src in enumerate(needs):
            assert await sleep(bench) == {"drained", *(f"needs_{each}" for each in needs[count:])}
            bench.sources[src].idle = 0
        await bench.settle()
    bench.hand_over(0)
    await bench.settle()


@case(cycles=slowed(1_000))
async def each_src_holds_three_tiles(rig: MathRig) -> None:
    bench = Bench(rig)
    for _ in range(4):
        bench.feed(**{src: operands.ordinary(rig.rng) for src in "ab"})
    await sleep(bench)
    assert [len(rig.monitor(src).beats) for src in "ab"] == [3 * TILE_QUADS] * 2
    for tile in range(4):
        bench.matrix(MatrixOp.ADD, tile, free=BOTH)
    bench.hand_over(*range(4))
    await bench.settle()


@case(cycles=slowed(2_000))
async def each_side_sleeps_until_the_other_hands_it_a_half(rig: MathRig) -> None:
    bench = Bench(rig)
    for whole in (False, True):
        await bench.configure(whole=whole)
        halves = 2 - whole
        for _ in range(halves + 1):
            bench.math(MathOp.ACQUIRE)
            bench.matrix(MatrixOp.MOVE, free=SRC_A)
            bench.hand_over(0)

        bench.pace(math=1)
        assert await sleep(bench) == {"finished", "drained"}
        assert len(bench.drain_driver.calls) == 3 * (halves + 1), "WAIT was taken before any COMMIT"
        bench.pace(o=1)
        assert "drained" not in await sleep(bench)
        assert len(bench.math_driver.calls) == 3, (
            "ACQUIRE must wait until a half has been sent, and no longer"
        )
        bench.pace()
        await bench.settle()
