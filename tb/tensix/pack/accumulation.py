"""The tests of a packer that adds to L1: its arithmetic, its rate, and its order."""

from itertools import product

import numpy as np

from ....hw.config import LINE_BYTES
from ....hw.tensix.tiles import (
    SUMMED_FORMATS,
    TILE,
    TILE_BEATS,
    TILE_BYTES,
    TILE_SHAPES,
    DataFormat,
    TileShape,
)
from ...kit import case
from ..tile_bench import BF16, BFP8, FP16, FP32, INT8, LONGEST_LATENCY, random_placement, tile_cycles
from ..tile_data import plain_words
from .bench import Bench, PackRig

INT32 = DataFormat.Int32


@case(cycles=16_000)
async def sums_cancel_carry_round_and_saturate_by_the_rules(rig: PackRig) -> None:
    bench = Bench(rig)
    for format in (*SUMMED_FORMATS, *(FP32, BF16, FP16) * 60, *(INT32, INT8, DataFormat.UInt8) * 12):
        bench.pack(format, accumulate=True)
    await bench.settle()


@case(cycles=5_000)
async def every_shape_and_stride_adds_only_its_own_bytes(rig: PackRig) -> None:
    bench = Bench(rig)
    for format, stride, tile in product((FP32, BF16, INT8), (0, 3), TILE_SHAPES):
        bench.pack(format, stride=stride, tile=tile, accumulate=True)
    await bench.settle()


@case(cycles=500)
async def what_is_not_summed_reads_nothing(rig: PackRig) -> None:
    bench = Bench(rig)
    bench.pack(BF16)
    for format in (BFP8, DataFormat.UInt16):
        bench.pack(format, accumulate=True)
    await bench.settle()
    assert not bench.reads.requests.cycles


@case(cycles=8_000)
async def tiles_add_at_the_full_rate_even_at_one_address(rig: PackRig) -> None:
    bench, beats = Bench(rig), rig.monitor("i").cycles
    for latency, format, moves in product((1, LONGEST_LATENCY), (FP32, BF16, INT32, INT8), (False, True)):
        bench.l1.latency = latency
        for number, words in enumerate(plain_words(rig.rng, 5)):
            address = 0x8000 + moves * number * TILE_BYTES[format]
            bench.pack(format, address=address, words=words, accumulate=True)
        await bench.settle()
        took = beats[-1] - beats[-1 - 4 * TILE_BEATS]
        assert took == 4 * tile_cycles(format, 0, beats=TILE_BEATS), f"{format}, latency {latency}: {took}"


@case(cycles=500)
async def a_sum_is_offered_at_the_stated_time(rig: PackRig) -> None:
    bench = Bench(rig)
    for format, latency in ((BF16, 9), (INT8, 6)):
        bench.pack(format, accumulate=True)
        await bench.settle()
        assert bench.writes.requests.cycles[-1] - rig.monitor("i").cycles[-1] == latency, format


@case(cycles=30_000)
async def a_read_waits_for_an_earlier_tile_that_writes_its_line(rig: PackRig) -> None:
    """Each tile starts in one of the last lines of the tile before, whose writes are still on their way."""
    bench, rng = Bench(rig), rig.rng
    for l1, latency in [(0, 1), (0.7, 1), (0.3, 9), (0.9, 2)]:
        bench.pace(l1=l1)
        bench.l1.latency = latency
        address = int(rng.integers(1 << 15)) * LINE_BYTES
        for back in rng.permutation(np.arange(1, 19)).tolist():
            format = (BF16, FP32, INT8, BFP8)[rng.integers(4)]
            bench.pack(format, address=address, accumulate=rng.random() < 0.8)
            address += max(TILE_BYTES[format] - back * LINE_BYTES, 0)
        await bench.settle()


@case(cycles=20_000)
async def tiles_of_any_kind_pile_up_in_a_few_lines(rig: PackRig) -> None:
    bench, rng = Bench(rig), rig.rng
    for l1, l1_read in [(0, 0), (0.85, 0), (0.3, 0.7)]:
        bench.pace(l1=l1, l1_read=l1_read)
        for _ in range(25):
            placement = random_placement(rng)
            placement["stride"] = int(rng.choice([0, 0, 2]))
            bench.pack(**placement, address=int(rng.integers(0x1000, 0x1200)), accumulate=rng.random() < 0.8)
        for _ in range(6):
            bench.pack(BF16, tile=TileShape(1, TILE), address=0x1000, accumulate=True)
        await bench.settle()


@case(cycles=1_000)
async def a_refused_read_is_reported_and_counts_as_zeros(rig: PackRig) -> None:
    bench = Bench(rig)
    for format in (FP32, BF16, INT8):
        bench.pack(format, accumulate=True, broken=0.3)
    await bench.settle()
    assert bench.reads.refusals
