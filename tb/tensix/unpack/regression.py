"""The `tensix_unpack` testbench. In every case the bench checks each quad, each read and the status."""

from itertools import product

import numpy as np

from ....hw.config import LINE_BYTES, TensixUnpackConfig
from ....hw.tensix.tiles import (
    BLOCK_FORMATS,
    EXPONENT_BYTES,
    TILE,
    TILE_BYTES,
    TILE_QUADS,
    TILE_SHAPES,
    Broadcast,
    Cut,
    DataFormat,
    TileShape,
)
from ....sim.golden import tiles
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
from ..view import staircase_tile
from .bench import Bench, UnpackRig

REGRESSION = (TensixUnpackConfig(),)


def unpack_any(bench: Bench, count: int, broken: float = 0) -> None:
    rng = bench.rig.rng
    for _ in range(count):
        transpose, by_face, exchange = rng.integers(2, size=3).tolist()
        bench.unpack(
            **random_placement(rng),
            transpose=transpose,
            broadcast=int(rng.integers(4)) if rng.integers(2) else 0,
            cut=int(rng.integers(4)),
            by_face=by_face,
            exchange=exchange,
            broken=broken,
        )


@case(cycles=300)
async def showcase(rig: UnpackRig) -> None:
    """Two BF16 tiles, a transposed BFP8 one, and an FP32 one, which takes a line for each row."""
    bench = Bench(rig)
    with rig.in_view():
        bench.unpack(BF16, address=0x800, data=tiles.pack(staircase_tile(), BF16))
        await bench.settle()
    bench.unpack(BF16, address=0x1000)
    bench.unpack(BFP8, address=0x2000, transpose=True)
    bench.unpack(FP32, address=0x3000)
    await bench.settle()


@case(cycles=8_000)
async def every_layout_is_transposed_and_broadcast_at_the_stated_rate(rig: UnpackRig) -> None:
    bench, quads = Bench(rig), rig.monitor("o").cycles
    bench.l1.latency = LONGEST_LATENCY
    for format, stride in KINDS:
        for broadcast, transpose in product(Broadcast, (True, False)):
            bench.unpack(format, transpose=transpose, broadcast=broadcast, stride=stride)
        bench.unpack(format, stride=stride)
        await bench.settle()
        took = quads[-1] - quads[-1 - 8 * TILE_QUADS]
        assert took <= 8 * tile_cycles(format, stride, beats=TILE_QUADS), f"{format}, stride {stride}: {took}"


@case(cycles=10_000)
async def by_face_and_exchange_go_with_every_other_option(rig: UnpackRig) -> None:
    bench = Bench(rig)
    for (format, stride), broadcast, transpose in product(KINDS, Broadcast, (True, False)):
        options = {"transpose": transpose, "broadcast": broadcast, "stride": stride}
        bench.unpack(format, **options, by_face=True)
        bench.unpack(format, **options, by_face=bool(rig.rng.integers(2)), exchange=True)
    await bench.settle()


@case(cycles=1_000)
async def the_first_quad_comes_at_the_stated_time(rig: UnpackRig) -> None:
    bench = Bench(rig)
    for format, stride, latencies in [
        (BF16, 0, (10, 16)),
        (BFP8, 0, (10, 13)),
        (INT8, 0, (9, 12)),
        (FP32, 0, (12, 24)),
        (BF16, 1, (12, 24)),
    ]:
        for transpose in (False, True):
            bench.unpack(format, stride=stride, transpose=transpose)
            await bench.settle()
            took = rig.monitor("o").cycles[-TILE_QUADS] - rig.monitor("command").cycles[-1]
            assert took == latencies[transpose], f"{format}, stride {stride}, transpose {transpose}: {took}"


@case(cycles=5_000)
async def every_format_code_and_every_cut(rig: UnpackRig) -> None:
    bench = Bench(rig)
    for code in range(1 << DataFormat.as_shape().width):
        bench.unpack(code, cut=int(rig.rng.integers(4)))
    for format, cut in product(DataFormat, Cut):
        bench.unpack(format, cut=cut)
    await bench.settle()


@case(cycles=3_000)
async def every_fp16_code_is_widened(rig: UnpackRig) -> None:
    bench = Bench(rig)
    for codes in rig.rng.permutation(1 << 16).astype("<u2").reshape(-1, tiles.ELEMENTS):
        bench.unpack(FP16, data=codes.view(np.uint8))
    await bench.settle()


@case(cycles=12_000)
async def every_shape_of_every_layout_is_padded_with_zeros(rig: UnpackRig) -> None:
    bench = Bench(rig)
    for (format, stride), tile in product(KINDS, TILE_SHAPES):
        bench.unpack(format, tile=tile, stride=stride)
        broadcast, transpose = rig.rng.integers((len(Broadcast), 2)).tolist()
        bench.unpack(format, tile=tile, stride=stride, broadcast=broadcast, transpose=transpose)
    await bench.settle()


@case(cycles=2_000)
async def a_small_tile_takes_the_stated_cycles(rig: UnpackRig) -> None:
    bench, quads = Bench(rig), rig.monitor("o").cycles
    for format, rows, cycles in [(BF16, 16, 24), (BF16, 4, 18), (BF16, 1, 18), (BFP8, 16, 25), (FP32, 8, 28)]:
        for _ in range(4):
            bench.unpack(format, tile=TileShape(rows, TILE))
        await bench.settle()
        assert quads[-1] - quads[-1 - 2 * TILE_QUADS] == 2 * cycles, f"{rows} rows of {format}"


@case(cycles=6_000)
async def a_broadcast_takes_any_row_and_reads_a_line_for_each_face(rig: UnpackRig) -> None:
    bench = Bench(rig)
    for row, format in product(range(TILE), (FP32, BF16, BFP8, DataFormat.Bfp2_b)):
        broadcast = Broadcast.ROW if rig.rng.random() < 0.7 else Broadcast.SCALAR
        bench.unpack(format, broadcast=broadcast, stride=row, by_face=rig.rng.random() < 0.3)
    await bench.settle()
    assert len(bench.port.requests.cycles) == TILE * (4 + 4 + 5 + 5)


@case(cycles=1_000)
async def each_line_of_a_tile_in_faces_is_read_once(rig: UnpackRig) -> None:
    bench, reads = Bench(rig), 0
    for format in (FP32, BF16, DataFormat.UInt8, BFP8, DataFormat.Bfp4_b):
        bench.unpack(format)
        await bench.settle()
        reads += TILE_BYTES[format] // LINE_BYTES
        assert len(bench.port.requests.cycles) == reads, format


@case(cycles=3_000)
async def every_block_float_element_at_every_exponent(rig: UnpackRig) -> None:
    bench = Bench(rig)
    for format, bits in BLOCK_FORMATS.items():
        size = TILE_BYTES[format] - EXPONENT_BYTES
        rows = max(1, 2**bits // 16)
        codes = rig.rng.permuted(np.tile(np.arange(16 * rows) % 2**bits, (256, 1)), axis=1)
        elements = codes.reshape(-1, 8 // bits) @ (1 << np.arange(0, 8, bits))
        exponents = np.arange(256).repeat(rows).reshape(-1, EXPONENT_BYTES)
        for data in np.hstack([exponents, elements.reshape(-1, size)]).astype(np.uint8):
            bench.unpack(format, data=data)
    await bench.settle()


@case(cycles=2_000)
async def tiles_reach_both_ends_of_l1_and_never_wrap_round(rig: UnpackRig) -> None:
    bench = Bench(rig)
    for format, stride in [(BFP8, 0), (BF16, 0), (FP32, 1), (FP32, LONGEST_STRIDE), (BF16, LONGEST_STRIDE)]:
        for address in (LINE_BYTES - 1, L1_SIZE - TILE_BYTES[format], L1_SIZE - 1):
            bench.unpack(format, address=address, stride=stride, transpose=address < LINE_BYTES)
            await bench.settle()


@case(cycles=30_000)
async def any_commands_with_each_side_slow_in_turn(rig: UnpackRig) -> None:
    bench = Bench(rig)
    for commands, l1, o in [(0, 0, 0), (0, 0.5, 0), (0, 0, 0.6), (0.98, 0.1, 0.1), (0.3, 0.3, 0.3)]:
        bench.pace(commands=commands, l1=l1, o=o)
        for latency in (1, int(rig.rng.integers(2, 16))):
            bench.l1.latency = latency
            unpack_any(bench, 12)
            await bench.settle()


@case(cycles=4_000)
async def a_refused_line_is_reported_and_counts_as_zeros(rig: UnpackRig) -> None:
    bench = Bench(rig)
    bench.pace(l1=0.2, o=0.2)
    unpack_any(bench, 12, broken=0.2)
    for format, stride in KINDS:
        bench.unpack(format, stride=stride, broken=0.5)
    bench.unpack(BFP8, broken=1)
    bench.unpack(BFP8)
    await bench.settle()
    assert bench.port.refusals


@case(cycles=lambda config: 1_000 + 200 * config.queue)
async def with_o_stalled_the_queue_fills_and_the_block_sleeps(rig: UnpackRig) -> None:
    bench = Bench(rig)
    bench.pace(o=1)
    unpack_any(bench, rig.config.queue + 5)
    await rig.step(200 + SETTLING)
    assert len(rig.monitor("command").beats) > rig.config.queue and bench.commands.pending
    assert rig.read("idle") and rig.read("reading") and rig.read("o_valid")
    bench.pace()
    await bench.settle()


@case(cycles=3_000)
async def a_reset_in_mid_traffic_leaves_nothing(rig: UnpackRig) -> None:
    bench = Bench(rig)
    bench.pace(l1=0.2, o=0.3)
    for cycles in (2, 3, 5, 21, 40, 77):
        unpack_any(bench, 4, broken=0.2)
        await rig.step(cycles)
        await bench.reset()
        await rig.step()
        assert rig.read("idle") and not any(map(rig.read, ("reading", "o_valid", "l1_request_valid")))
        unpack_any(bench, 2)
        await bench.settle()
