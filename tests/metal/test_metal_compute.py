"""The compute API on the RTL: bit for bit against its model, which is checked against float64."""

import doctest
from pathlib import Path

import numpy as np
import pytest
from metal_operations import WEIGHTED, Model, blank, in_tile, operations, scaler_tiles

from dojix.sim import metal
from dojix.sim.golden import metal as model

KERNELS = Path(__file__).parents[1] / "fixtures/metal/compute"
CORE = (0, 0)
WIDE = {"fp32_dest_acc_en": True}


@pytest.fixture(scope="module")
def device(metal_device, request):
    return metal_device(release=getattr(request, "param", "0.81"))


@pytest.fixture
def run(device):
    """Runs a compute kernel alone, on buffers that sit on tensors in L1. Those below 16 come filled."""

    def run(kernel, tensors, **options):
        program = metal.Program()
        for index, tensor in tensors.items():
            page_size = metal.tile_size(tensor.format)
            program.circular_buffer(CORE, index, tensor=tensor, page_size=page_size, filled=index < 16)
        program.compute(KERNELS / kernel, CORE, **options)
        try:
            outcome = device.run(program, max_cycles=1_000_000)
            assert not outcome.warnings
            return outcome, [tensor.numpy() for index, tensor in tensors.items() if index >= 16]
        finally:
            for tensor in tensors.values():
                tensor.free()

    return run


@pytest.fixture
def put(device):
    return lambda values, format="bfloat16", **options: device.tensor(values, format, memory="l1", **options)


def normal(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape)


def same_bits(got, expected, name=""):
    np.testing.assert_array_equal(got.view(np.uint32), expected.view(np.uint32), name)


@pytest.mark.parametrize(
    ("format", "options", "error"),
    [
        ("bfloat16", {}, 2**-4),
        ("bfloat16", WIDE, 2**-6),
        ("float32", WIDE, 2**-6),
        ("float16", {}, 2**-6),
        ("bfloat16", {"math_fidelity": "LoFi"}, 2**-2),
    ],
)
def test_the_model_is_close_to_float64(format, options, error):
    a, b = (model.stored(normal(seed, 4, 32, 32), format) for seed in (1, 2))
    for name, dst, exact in operations(a, b, Model([format] * 2, options)):
        assert np.abs(dst - exact).max() <= error * np.abs(exact).max(), name


def test_each_fidelity_is_closer_than_the_last():
    a, b = normal(1, 2, 64, 64)
    products = [model.matmul(a, b, wide=True, fidelity=fidelity) for fidelity in model.FIDELITIES]
    errors = [np.linalg.norm(product - a @ b) / np.linalg.norm(a @ b) for product in products]
    assert errors == sorted(errors, reverse=True) and errors[0] > 2**-6 and errors[-1] < 2**-9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: model.mul(1, 1, fidelity="HiFi1"),
            "fidelity must be LoFi, HiFi2, HiFi3 or HiFi4, not 'HiFi1'",
        ),
        (lambda: model.add(1, 1, format="int8"), "Int8 needs wide=True"),
        (lambda: model.add(1, 1, format="int32", wide=True), "cannot compute on Int32"),
        (lambda: model.add(1, 1, format=("float16", "bfp8")), "cannot take Float16 with Bfp8_b"),
        (lambda: model.reduce(1, "sum", "row", [1, 1]), "scaler must be a number or a 32×32 tile"),
        (lambda: model.reduce(1, "sum", "row", release="0.70"), "release must be"),
        (lambda: model.reduce(1, "max", "col", wide=True, format="int8"), "of integers, there are only sums"),
    ],
)
def test_the_model_refuses_what_it_cannot_give(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_models_example():
    assert doctest.testmod(model) == (0, 2)


def check_every_operation(run, put, a, b, formats, options, release="0.81"):
    m = Model(formats, options, release)
    expected = operations(a, b, m)
    out = put(blank(len(expected)), formats[2])
    tensors = {0: put(a, formats[0]), 1: put(b, formats[1]), 2: put(scaler_tiles(), m.scalers), 16: out}
    _, (tiles,) = run("operations.cpp", tensors, **options)
    precise = options.get("bfp8_pack_precise", False)
    wrong = [
        f"{number} ({name})"
        for number, (tile, (name, dst, _)) in enumerate(zip(tiles, expected, strict=True))
        if tile.tobytes() != model.packed(dst, formats[2], precise=precise, relu=name == "relu").tobytes()
    ]
    assert not wrong


@pytest.mark.parametrize(
    ("formats", "options"),
    [
        (("bfloat16", "bfloat16", "bfloat16"), {}),
        (("float32", "float32", "float32"), WIDE),
        (("float32", "bfloat16", "float32"), WIDE | {"math_fidelity": "HiFi3"}),
        (("bfp8", "float32", "bfp8"), {"math_fidelity": "LoFi", "dst_full_sync_en": True}),
        (("tf32", "bfp4", "bfp8"), WIDE | {"bfp8_pack_precise": True, "math_fidelity": "HiFi2"}),
        (("float16", "float16", "float16"), {}),
        (("float16", "float32", "float32"), WIDE | {"math_fidelity": "LoFi"}),
        (("bfp2", "bfp8", "bfp4"), {"math_fidelity": "HiFi2"}),
        (("bfloat16", "tf32", "bfloat16"), {"math_fidelity": "HiFi3"}),
        pytest.param(("bfp4", "bfloat16", "bfp2"), WIDE, marks=pytest.mark.soak),
    ],
    ids=lambda value: "-".join(value),
)
def test_every_operation_equals_the_model(run, put, formats, options):
    a, b = (model.stored(normal(seed, 4, 32, 32), format) for seed, format in enumerate(formats[:2]))
    check_every_operation(run, put, a, b, formats, options)


@pytest.mark.parametrize(("format", "options"), [("bfloat16", {}), ("float32", WIDE), ("float16", {})])
def test_so_it_does_on_infinities_nans_zeros_and_subnormals(run, put, format, options):
    rng = np.random.default_rng(0)
    tiny = 2.0**-20 if format == "float16" else 2.0**-130
    special = rng.choice([np.inf, -np.inf, np.nan, 0.0, -0.0, tiny, -tiny], (2, 4, 32, 32))
    a, b = model.stored(
        np.where(rng.random(special.shape) < 0.02, special, normal(1, *special.shape)), format
    )
    check_every_operation(run, put, a, b, [format] * 3, options)


@pytest.mark.parametrize("device", ["0.67"], indirect=True)
def test_so_it_does_in_v0_67_whose_sums_of_rows_are_pools(run, put):
    a, b = model.stored(normal(2, 2, 4, 32, 32), "bfloat16")
    options = WIDE | {"math_fidelity": "HiFi2"}
    check_every_operation(run, put, a, b, ("bfloat16", "bfloat16", "float32"), options, "0.67")


def test_the_matrix_unit_makes_no_nan(run, put):
    """So infinite padding that a scaler's zeros leave out is harmless, as is a row that is all masked."""
    a, b = np.full((4, 32, 32), np.inf), np.full((4, 32, 32), np.inf)
    a[0, :, :WEIGHTED] = 1
    names = [name for name, *_ in operations(a, b, Model(["bfloat16"] * 2, {}))]
    tensors = {0: put(a), 1: put(b), 2: put(scaler_tiles()), 16: put(blank(len(names)))}
    _, (tiles,) = run("operations.cpp", tensors)
    assert not np.isnan(tiles).any()
    same_bits(tiles[names.index("sub")], np.zeros((32, 32), np.float32))
    assert tiles[names.index("sum row 2"), :, 0].tolist() == [WEIGHTED / 2] * 32


@pytest.mark.parametrize(
    ("options", "kept"),
    [({}, 16), (WIDE, 19), (WIDE | {"unpack_to_dest_mode": {0: "UnpackToDestFp32"}}, 32)],
    ids=["bf16", "tf32", "whole"],
)
def test_a_copy_of_fp32_keeps_only_the_bits_that_a_card_keeps(run, put, options, kept):
    x, steering = model.stored(normal(6, 4, 32, 32), "float32"), blank(2)
    steering[0, 0, 3] = 1
    tensors = {0: put(x, "float32"), 1: put(steering, "uint32"), 16: put(blank(1), "float32")}
    _, (tiles,) = run("steered.cpp", tensors, **options)
    same_bits(tiles, x[:1].view(np.uint32) >> 32 - kept << 32 - kept)
    same_bits(tiles, model.copy(x[:1], wide=kept > 16, unpack_to_dest=kept == 32))


@pytest.mark.parametrize(
    ("format", "output", "fidelity"),
    [("int8", "int32", "HiFi4"), ("uint8", "int32", "HiFi4"), ("int8", "int8", "HiFi2")],
)
def test_8_bit_integers_are_exact_at_hifi4(run, put, format, output, fidelity):
    least, greatest = (-127, 127) if format == "int8" else (0, 255)
    a, b = np.random.default_rng(0).integers(least, greatest + 1, (2, 2, 32, 32))
    m = Model([format] * 2, WIDE | {"math_fidelity": fidelity})
    held, wide, tall = m.copy(a[1]), np.hstack(a), np.vstack(b)
    modelled, exact = zip(
        (held, a[1]),
        (m.binary("add", a[0], b[1]), a[0] + b[1]),
        (m.binary("sub", a[0], b[1], held), a[0] - b[1] + a[1]),
        (m.binary("mul", a[0], b[1]), a[0] * b[1]),
        (m.binary("matmul", wide, tall), wide @ tall),
        (
            in_tile(model.reduce(a[0], "sum", "col", b[0], wide=True, fidelity=fidelity, format=format)),
            in_tile(
                (a[0] * b[0, ::16].reshape(2, 2, 16).transpose(0, 2, 1).reshape(32, 2).repeat(16, 1)).sum(0)
            ),
        ),
        strict=True,
    )
    tensors = {0: put(a, format), 1: put(b, format), 16: put(blank(len(exact)), output)}
    _, (tiles,) = run("integers.cpp", tensors, fp32_dest_acc_en=True, math_fidelity=fidelity)
    np.testing.assert_array_equal(tiles, model.packed(modelled, output))
    assert np.array_equal(modelled, exact) == (fidelity == "HiFi4")


@pytest.mark.parametrize("format", ["bfloat16", "int32"])
def test_tilize_and_untilize(run, put, format):
    x = model.stored(np.round(normal(3, 64, 128) * 1e8), format)
    rows, tilized, untilized = put(x, format, layout="row_major"), put(0 * x, format), np.zeros((192, 128))
    tensors = {0: rows, 1: put(x, format), 2: put(x, format), 16: tilized}
    tensors[17] = put(untilized, format, layout="row_major")
    _, results = run("layouts.cpp", tensors, runtime_args=[4], fp32_dest_acc_en=format == "int32")
    np.testing.assert_array_equal(np.vstack(results), np.vstack([x] * 4))


@pytest.mark.parametrize("format", ["bfloat16", "float32", "int32"])
def test_the_packer_adds_to_l1(run, put, format):
    x = model.stored(np.random.default_rng(4).integers(100, size=(3, 32, 32)), format)
    tensors = {0: put(x, format), 16: put(blank(2) + 1, format)}
    _, (tiles,) = run("adding.cpp", tensors, fp32_dest_acc_en=format != "bfloat16")
    same_bits(tiles[0], x[1])
    same_bits(tiles[1], x[0] + x[2])


def test_the_older_spelling(run, put):
    a, b = model.stored(normal(5, 2, 32, 32), "bfloat16")
    _, (tiles,) = run("older.cpp", {0: put(a), 1: put(b), 2: put(scaler_tiles()), 16: put(blank(4))})
    # The sums add to what Dst held, and the rest of that tile is packed as zeros.
    sums = in_tile(model.reduce(a, "sum", "col", dst=b[:1]))
    same_bits(tiles, np.stack([model.matmul(a, b), model.matmul(a, b.T), model.add(a, b), sums]))


def test_a_kernel_reads_values_from_its_tiles(run, put):
    a, numbers, steering = model.stored(normal(6, 4, 32, 32), "bfloat16"), [2, 0, 3, 3, 1, 0, 2], blank(2)
    steering[0, 0, 3], steering[1, 0, : len(numbers)] = len(numbers), numbers
    _, (tiles,) = run("steered.cpp", {0: put(a), 1: put(steering, "uint32"), 16: put(blank(len(numbers)))})
    same_bits(tiles, a[numbers])


@pytest.mark.parametrize("by_block", [False, True])
def test_a_blocked_matmul_keeps_the_engine_busy(run, put, by_block):
    a, b, times = (
        model.stored(normal(7, 64, 128), "bfloat16"),
        model.stored(normal(8, 128, 128), "bfloat16"),
        12,
    )
    tensors = {0: put(a), 1: put(b), 16: put(np.zeros((times, 64, 128)))}
    outcome, (results,) = run("blocked.cpp", tensors, runtime_args=[int(by_block), times])
    same_bits(results, np.stack([model.matmul(a, b)] * times))
    assert times * 32 * 64 / outcome.cycles >= 0.97


@pytest.mark.parametrize(
    ("case", "cause"),
    list(enumerate([*["TILE_OUTSIDE_BUFFER"] * 5, *["BAD_FORMAT"] * 3, "DST_INDEX", "NO_SUCH_BUFFER"])),
)
def test_a_mistake_is_a_fault_on_its_line(run, put, case, cause):
    tensors = {n: put(blank(1), format) for n, format in enumerate(["int32", "uint16", "bfp8"], 1)}
    with pytest.raises(metal.Fault, match=rf"mistakes\.cpp:{9 + case}\b") as caught:
        run("mistakes.cpp", {0: put(blank(2)), **tensors, 16: put(blank(1))}, runtime_args=[case])
    assert caught.value.cause == cause


@pytest.mark.parametrize(
    ("header", "call", "message"),
    [
        (
            "matmul",
            "UNPACK((llk_unpack_AB_matmul(0, 1, 0, 0)))",
            "undeclared identifier 'llk_unpack_AB_matmul'",
        ),
        ("pack", "pack_rows(0, 16)", "undeclared identifier 'pack_rows'"),
        ("pack", "pack_relu_config(ReluConfig::max_threshold(0xBF80))", "a negative threshold"),
        ("pack_untilize", "pack_untilize_dest<1>(16, 1, 0, 3, 2)", "faces of 1, 2, 4, 8 or 16 rows"),
        ("reduce", "reduce_tile<MIN, REDUCE_ROW>(0, 1, 0, 0, 0)", "takes SUM, AVG or MAX"),
        ("bcast", "any_tiles_bcast<ELWDIV, ROW>(0, 1, 0, 0, 0)", "adds, subtracts or multiplies"),
    ],
)
def test_what_is_missing_does_not_compile(run, put, tmp_path, header, call, message):
    source = tmp_path / "lacking.cpp"
    source.write_text(f'#include "api/compute/{header}.h"\nvoid kernel_main() {{ {call}; }}\n')
    with pytest.raises(metal.CompileError, match=message):
        run(source, {16: put(blank(1))})
