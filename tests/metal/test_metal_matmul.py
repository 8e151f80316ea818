"""The three matmul programs, on the RTL."""

from functools import partial

import numpy as np
import pytest

from dojix.sim import metal
from dojix.sim.golden import metal as golden
from dojix.sim.metal import matmul

FORMATS = pytest.mark.parametrize("format", ["bfloat16", "bfp8"])
ERRORS = {"bfloat16": 0.005, "bfp8": 0.02}
"""Of the whole product, relative to its norm, against float64 on the values before any rounding.

A 16-bit Dst rounds at every step, which may double it."""
LOW_FIDELITY_ERRORS = {"LoFi": 0.04, "HiFi2": 0.012, "HiFi3": 0.006}


def check(device, program, shape, format, *, wide, fidelity="HiFi4", **placement):
    height, depth, width = shape
    rng = np.random.default_rng(shape)
    x, y = rng.standard_normal((height, depth)), rng.standard_normal((depth, width))
    a, b, out = (device.tensor(z, format, **placement) for z in (x, y, np.full((height, width), 9.0)))
    run = device.run(program(a, b, out))
    exact = golden.matmul(golden.stored(x, format), golden.stored(y, format), wide=wide, fidelity=fidelity)
    np.testing.assert_array_equal(out.numpy(), golden.packed(exact, format))
    error = LOW_FIDELITY_ERRORS.get(fidelity, ERRORS[format]) * (1 if wide else 2)
    assert np.linalg.norm(out.numpy() - x @ y) < error * np.linalg.norm(x @ y)
    assert run.warnings == []
    return run


def product_cycles(shape, fidelity="HiFi4"):
    return np.prod(-(-np.array(shape) // 32)) * 16 * (1 + golden.FIDELITIES.index(fidelity))


@FORMATS
def test_a_tile_at_a_time_on_one_core_waits_for_its_reader(metal_device, format):
    run = check(metal_device(), matmul.tile_at_a_time, (70, 100, 50), format, wide=False)
    assert run.bottleneck == "reader"


@FORMATS
def test_a_tile_at_a_time_on_many_cores(metal_device, format):
    device = metal_device((2, 2))
    run = check(
        device,
        lambda *tensors: matmul.tile_at_a_time(*tensors, device.cores),
        (70, 100, 50),
        format,
        wide=False,
    )
    assert len(run.matrix_cycles) == 4


@FORMATS
def test_blocks_from_l1_keep_the_matrix_engine_busy(metal_device, format):
    device, shape = metal_device(), (128, 160, 128)
    run = check(device, matmul.resident, shape, format, wide=True, sharding=metal.Sharding("height", (0, 0)))
    assert run.bottleneck == "math"
    assert run.cycles < product_cycles(shape) + 1000


@pytest.mark.parametrize(
    ("grid", "shape", "format"),
    [
        ((2, 2), (256, 96, 256), "bfloat16"),
        ((2, 2), (256, 96, 256), "bfp8"),
        ((3, 2), (90, 40, 150), "bfloat16"),  # Blocks of one tile, shared out unevenly.
        ((2, 2), (1, 1, 1), "bfloat16"),
    ],
)
def test_block_reuse_and_multicast(metal_device, grid, shape, format):
    device = metal_device(grid)
    run = check(device, lambda *tensors: matmul.multicast(device, *tensors), shape, format, wide=True)
    assert sum(run.matrix_cycles.values()) == product_cycles(shape)


@pytest.mark.parametrize("fidelity", LOW_FIDELITY_ERRORS)
def test_a_lower_fidelity_takes_fewer_cycles_and_gives_the_cards_bits(metal_device, fidelity):
    shape = (64, 96, 64)
    program = partial(matmul.resident, math_fidelity=fidelity)
    sharding = metal.Sharding("height", (0, 0))
    run = check(metal_device(), program, shape, "bfloat16", wide=True, fidelity=fidelity, sharding=sharding)
    assert sum(run.matrix_cycles.values()) == product_cycles(shape, fidelity)


def test_operands_that_do_not_suit_are_refused(metal_device):
    device = metal_device()
    square, tall, rows = (
        device.empty((32, 32)),
        device.empty((64, 32)),
        device.empty((32, 32), layout="row_major"),
    )
    with pytest.raises(metal.DeviceError, match=r"\(32, 32\) and \(64, 32\) cannot have shape"):
        matmul.multicast(device, square, tall, square)
    with pytest.raises(metal.DeviceError, match="tiled tensors"):
        matmul.tile_at_a_time(square, rows, square)
    with pytest.raises(metal.DeviceError, match="one shard"):
        matmul.resident(square, square, square)


@pytest.mark.soak
def test_one_matmul_on_all_140_cores_of_blackhole():
    with metal.Device(preset="blackhole") as device:
        shape = (640, 256, 896)
        run = check(device, lambda *tensors: matmul.multicast(device, *tensors), shape, "bfloat16", wide=True)
    assert list(run.matrix_cycles.values()) == [product_cycles(shape) // 140] * 140
