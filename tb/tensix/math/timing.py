"""Directed timing tests of `tensix_math`: its throughput, what each call blocks on, and its status.

They run on `bench.py`, which checks the results as usual.
"""

from collections import Counter

import numpy as np

from ....hw.tensix.math.ports import MathOp, Source, VectorOp
from ....hw.tensix.tiles import FACE_BEATS, TILE_BEATS
from ...kit import case
from .bench import FREE_A, FREE_B, FREE_BOTH, Bench, MathRig


async def sleep(bench: Bench) -> set[str]:
    """Runs until the block has been idle for eight cycles, and returns the status flags that are set."""
    rig, quiet = bench.rig, 0
    while quiet < 8:
        await rig.step()
        quiet = quiet + 1 if rig.read("idle") and not any(rig.monitor(s).transferred for s in "abo") else 0
    return bench.status()


@case(cycles=lambda config: 12_000 // config.rows_per_cycle)
async def products_keep_their_rate_in_any_order_and_across_commits(rig: MathRig) -> None:
    bench, period = Bench(rig), 256 // rig.config.rows_per_cycle
    busy: Counter[str] = Counter()
    rig.each_cycle(lambda: busy.update(bench.status()))
    halves = [(0, 0, 0, 1, 0, 1, 0), (7, 6, 5, 4, 7, 6, 5), (2, 2, 3, 3, 1, 2), (0, 1, 2, 3, 3, 3)]
    for tiles in halves:
        bench.math(MathOp.ACQUIRE)
        for tile in tiles:
            bench.math(MathOp.MULTIPLY, tile, FREE_BOTH)
        bench.hand_over(*set(tiles))
    await bench.settle()
    # From the third on, a tile comes in when a product frees its place. The pipeline takes a cycle to settle.
    gaps = np.diff(rig.monitor("a").cycles[2 * TILE_BEATS :: TILE_BEATS]).tolist()
    assert sum(gaps) <= period * len(gaps) + 1, f"products took {gaps} cycles"
    # The flag may fall once the engine has taken a product's last step, while the lanes still work on it.
    last_step = 8 // rig.config.rows_per_cycle
    assert busy["multiplying"] >= (period - last_step) * sum(map(len, halves))
    assert not busy["vectoring"]


@case(cycles=1_500)
async def dependent_vector_instructions_and_sends_keep_their_rates(rig: MathRig) -> None:
    bench = Bench(rig)
    bench.math(MathOp.ACQUIRE)
    bench.fill_registers()
    await bench.settle()
    busy: Counter[str] = Counter()
    rig.each_cycle(lambda: busy.update(bench.status()))
    for n in range(20):
        op = (VectorOp.FMA, VectorOp.MAXIMUM, VectorOp.FMA, VectorOp.XOR)[n % 4]
        other = Source.ZERO if op is VectorOp.XOR else Source.SRC_A
        bench.vector(op, a=Source.R0, b=other, c=Source.DST, swaps=1, swap_bit=n % 5)
        bench.vector(VectorOp.FMA, a=Source.DST, b=Source.SRC_B, c=Source.R0, to_dst=1)
        bench.vector(VectorOp.MINIMUM, a=Source.DST, b=Source.R1, to_dst=n % 2)
    await bench.settle()
    gaps = np.diff(bench.math_driver.cycles[-36:]).tolist()
    assert set(gaps) == {FACE_BEATS}, f"vector instructions took {gaps} cycles"
    assert busy["vectoring"] >= 60 * FACE_BEATS and not busy["multiplying"]

    bench.hand_over(0, 1, 0, 0)
    await bench.settle()
    assert set(np.diff(rig.monitor("o").cycles)) == {1}


@case(cycles=3_000)
async def a_command_sleeps_until_the_srcs_that_it_names_are_full(rig: MathRig) -> None:
    bench = Bench(rig)
    bench.math(MathOp.ACQUIRE)
    for needs, queue in [
        ("ab", lambda: bench.math(MathOp.MULTIPLY, 0, FREE_BOTH)),
        ("a", lambda: bench.vector(VectorOp.OR, c=Source.SRC_A)),
        ("b", lambda: bench.vector(VectorOp.OR, free=FREE_BOTH)),
        ("ab", lambda: bench.vector(VectorOp.OR, a=Source.SRC_B, free=FREE_A, face=1, to_dst=1)),
        ("", lambda: bench.vector(VectorOp.OR, b=Source.SRC_B, free=FREE_B, face=2, to_dst=1)),
    ]:
        bench.pace(a=1, b=1)
        queue()
        for count, src in enumerate(needs):
            assert await sleep(bench) == {"drained", *(f"needs_{each}" for each in needs[count:])}
            bench.sources[src].idle = 0
        await bench.settle()
    bench.hand_over(0)
    await bench.settle()


@case(cycles=4_000)
async def each_side_sleeps_until_the_other_hands_it_a_half(rig: MathRig) -> None:
    bench = Bench(rig)
    for whole in (False, True):
        await bench.configure(wide=False, whole=whole)
        halves = 2 - whole
        for n in range(halves + 1):
            bench.math(MathOp.ACQUIRE)
            bench.vector(VectorOp.OR, a=Source.SRC_A, face=n, to_dst=1, free=FREE_A)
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
