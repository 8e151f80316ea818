"""The `tensix_pack` testbench. In every case the bench checks all of L1, and the status outputs."""

from itertools import product

import numpy as np

from ....hw.config import LINE_BYTES, TensixPackConfig
from ....hw.tensix.tiles import (
    BLOCK_FORMATS,
    FACE,
    TILE_BEATS,
    TILE_BYTES,
    TILE_SHAPES,
    DataFormat,
    Keep,
    Relu,
)
from ...kit import case
from ..tile_bench import (
    BF16,
    BFP8,
    FP16,
    FP32,
    INT8,
    KINDS,
    L1_SIZE,
    LONGEST_LATENCY,
    LONGEST_STRIDE,
    SETTLING,
    random_placement,
    tile_cycles,
)
from ..tile_data import CORNERS, hard_words, plain_words
from ..view import staircase_tile
from .bench import Bench, PackRig

REGRESSION = (TensixPackConfig(),)


def pack_any(bench: Bench, count: int, broken: float = 0) -> None:
    rng = bench.rig.rng
    for _ in range(count):
        precise, accumulate, masked, rectified = (rng.random(4) < (0.5, 0.5, 0.3, 0.3)).tolist()
        bench.pack(
            **random_placement(rng),
            precise=precise,
            accumulate=accumulate,
            keep=int(rng.integers(len(Keep))) * masked,
            relu=int(rng.integers(len(Relu))) * rectified,
            threshold=int(rng.integers(1 << 31)),
            broken=broken,
        )


@case(cycles=300)
async def showcase(rig: PackRig) -> None:
    """Two BF16 tiles, a BFP8 one, and an FP32 one, which takes two lines for a beat."""
    bench = Bench(rig)
    with rig.in_view():
        bench.pack(BF16, address=0x800, words=staircase_tile())
        await bench.settle()
    for number, format in enumerate((BF16, BFP8, FP32), start=1):
        bench.pack(format, address=0x1000 * number, words=plain_words(rig.rng, 1)[0])
    await bench.settle()


@case(cycles=5_000)
async def every_layout_and_option_packs_at_the_stated_rate(rig: PackRig) -> None:
    bench, beats = Bench(rig), rig.monitor("i").cycles
    bench.l1.latency = LONGEST_LATENCY
    for format, stride in KINDS:
        for precise, relu in [*product((False, True), repeat=2)] * 2:
            bench.pack(format, precise=precise, relu=relu, stride=stride)
        await bench.settle()
        took = beats[-1] - beats[-1 - 6 * TILE_BEATS]
        assert took <= 6 * tile_cycles(format, stride, beats=TILE_BEATS), f"{format}, stride {stride}: {took}"


@case(cycles=200)
async def a_write_is_offered_four_cycles_after_its_beat(rig: PackRig) -> None:
    bench = Bench(rig)
    bench.pack(BF16)
    await bench.settle()
    command, beat, write = (rig.monitor(stream).cycles[0] for stream in ("command", "i", "l1_request"))
    assert (beat - command, write - beat) == (3, 4)


@case(cycles=4_000)
async def every_format_code(rig: PackRig) -> None:
    bench = Bench(rig)
    for code in range(1 << DataFormat.as_shape().width):
        bench.pack(code, precise=code % 3 == 0, accumulate=code % 2)
    await bench.settle()


@case(cycles=3_000)
async def every_layout_keeps_only_its_column_row_or_first_element(rig: PackRig) -> None:
    bench = Bench(rig)
    for (format, stride), keep in product(KINDS, (Keep.COLUMN, Keep.ROW, Keep.FIRST)):
        bench.pack(format, stride=stride, keep=keep, words=plain_words(rig.rng, 1)[0])
    await bench.settle()


@case(cycles=6_000)
async def every_shape_of_every_layout_takes_its_corner_of_the_beats(rig: PackRig) -> None:
    bench = Bench(rig)
    for (format, stride), tile in product(KINDS, TILE_SHAPES):
        bench.pack(format, stride=stride, tile=tile)
    await bench.settle()


@case(cycles=9_000)
async def every_relu_compares_the_rounded_word_with_its_threshold(rig: PackRig) -> None:
    bench = Bench(rig)
    for format, relu in product(DataFormat, Relu):
        for threshold in rig.rng.choice(hard_words(rig.rng, 1)[0], 1 if relu.value < 2 else 4).tolist():
            # A threshold that is a BF16 can equal a word that is rounded to one.
            bits = threshold & int(rig.rng.choice([0x7FFF_0000, 0x7FFF_E000]))
            bench.pack(format, relu=relu, threshold=bits, precise=rig.rng.integers(2))
    await bench.settle()


@case(cycles=2_000)
async def integers_saturate(rig: PackRig) -> None:
    bench = Bench(rig)
    for format in (INT8, DataFormat.UInt8, DataFormat.UInt16) * 8:
        bench.pack(format)
    await bench.settle()


@case(cycles=6_000)
async def ties_carries_and_corners_round_by_the_rules(rig: PackRig) -> None:
    """Each corner, and each carry at the ends of the range, is the greatest of a row, beside its halves."""
    bench = Bench(rig)
    carries = [exponent << 23 | 0x7F_0000 - less for exponent in (0, 1, 127, 253, 254) for less in (0, 1)]
    greatest = np.resize([*CORNERS, *carries, *(word | 0x8000 for word in carries[::2])], (64, 1))
    rows = greatest - (np.minimum(np.arange(FACE), greatest >> 23 & 0xFF) << 23)
    for format, precise in product((BF16, FP16, DataFormat.Tf32, *BLOCK_FORMATS), (False, True)):
        bench.pack(format, precise=precise, words=rig.rng.permuted(rows, axis=1).astype(np.uint32).ravel())
        for _ in range(12 if format is BFP8 else 4):
            bench.pack(format, precise=precise)
    await bench.settle()


@case(cycles=2_000)
async def tiles_reach_both_ends_of_l1_and_never_wrap_round(rig: PackRig) -> None:
    bench = Bench(rig)
    for format, stride in [(BFP8, 0), (BF16, 0), (FP32, 2), (FP32, LONGEST_STRIDE), (BF16, LONGEST_STRIDE)]:
        for address in (LINE_BYTES - 1, L1_SIZE - TILE_BYTES[format], L1_SIZE - 1):
            bench.pack(format, address=address, stride=stride, accumulate=format is FP32)
            await bench.settle()


@case(cycles=30_000)
async def any_commands_with_each_side_slow_in_turn(rig: PackRig) -> None:
    bench = Bench(rig)
    for commands, i, l1 in [(0, 0, 0), (0, 0.5, 0), (0, 0, 0.7), (0.98, 0.1, 0.1), (0.3, 0.3, 0.3)]:
        bench.pace(commands=commands, i=i, l1=l1, l1_read=l1 / 2)
        for latency in (1, int(rig.rng.integers(2, 16))):
            bench.l1.latency = latency
            pack_any(bench, 12)
            await bench.settle()


@case(cycles=3_000)
async def each_refused_write_is_reported_and_the_rest_go_on(rig: PackRig) -> None:
    bench = Bench(rig)
    bench.pace(i=0.2, l1=0.2)
    pack_any(bench, 10, broken=0.2)
    for format in (BF16, BFP8):
        bench.pack(format, broken=1)
        await bench.settle()
    assert bench.writes.refusals


@case(cycles=lambda config: 1_000 + 200 * config.queue)
async def without_beats_the_queue_fills_and_the_block_sleeps(rig: PackRig) -> None:
    bench = Bench(rig)
    bench.pace(i=1)
    pack_any(bench, rig.config.queue + 4)
    await rig.step(rig.config.queue + SETTLING)
    assert len(rig.monitor("command").beats) >= rig.config.queue and bench.commands.pending
    for _ in range(4):
        assert rig.read("idle") and rig.read("writing")
        bench.pace()
        await rig.step(11)
        bench.pace(i=1)
        await rig.step(3 * SETTLING)
    bench.pace()
    await bench.settle()


@case(cycles=3_000)
async def a_reset_in_mid_traffic_leaves_nothing(rig: PackRig) -> None:
    bench = Bench(rig)
    bench.pace(i=0.2, l1=0.3, l1_read=0.3)
    for cycles in (2, 3, 7, 21, 40, 77):
        pack_any(bench, 4, broken=0.2)
        await rig.step(cycles)
        await bench.reset()
        await rig.step()
        assert rig.read("idle") and not any(map(rig.read, ("writing", "refused", "l1_request_valid")))
        pack_any(bench, 2)
        await bench.settle()
