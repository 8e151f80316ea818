"""The compute API on the RTL: bit for bit against its model, which is checked against float64."""

import doctest
from pathlib import Path

import numpy as np
import pytest

from dojix.sim import metal
from dojix.sim.golden import metal as model

KERNELS = Path(__file__).parents[1] / "fixtures/metal/compute"
CORE = (0, 0)
OPERATIONS = {"add": (model.add, np.add), "sub": (model.sub, np.subtract), "mul": (model.mul, np.multiply)}
AXES = {"row": 1, "col": 0, "scalar": None}
SCALERS = (1.0, 0.1015625, 0.5)
"""Every format holds them exactly. The last tile has its weight in only `WEIGHTED` columns."""
WEIGHTED = 20


@pytest.fixture(scope="module")
def device(metal_device):
    return metal_device()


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


def blank(tiles):
    return np.zeros((tiles, 32, 32))


def scaler_tiles():
    """As readers make them: only the first row of each face is filled."""
    tiles = blank(len(SCALERS))
    tiles[:, [0, 16]] = np.reshape(SCALERS, (-1, 1, 1))
    tiles[-1, :, WEIGHTED:] = 0
    return tiles


def in_tile(x):
    x = np.atleast_2d(x)
    return np.pad(x, [(0, 32 - size) for size in x.shape])


def same_bits(got, expected, name=""):
    np.testing.assert_array_equal(got.view(np.uint32), expected.view(np.uint32), name)


def copies(a, b):
    faces = a[0].reshape(2, 16, 2, 16)
    yield from {"copy": a[1], "second copy": a[2]}.items()
    yield "faces exchanged", faces.transpose(2, 1, 0, 3).reshape(32, 32)
    yield "faces transposed", faces.transpose(0, 3, 2, 1).reshape(32, 32)
    yield from {"copy transposed": a[0].T, "transpose": a[1].T, "transpose in Dst": b[1].T}.items()


def elements(a, b, wide):
    old, product = model.copy(a[3], wide=wide), model.mul(a[2], b[0], wide=wide)
    for dst, more in ((None, 0), (old, a[3])):
        yield "add", model.add(a[0], b[1], dst, wide=wide), a[0] + b[1] + more
        yield "sub", model.sub(a[1], b[2], dst, wide=wide), a[1] - b[2] + more
    yield "mul", product, a[2] * b[0]
    yield "mul onto Dst", model.mul(a[3], b[1], product, wide=wide), a[2] * b[0] + a[3] * b[1]
    held = model.copy(a[0], wide=wide)
    for name, (modelled, exact) in OPERATIONS.items():
        yield f"{name} Dst first", modelled(held, b[1], -0.0, wide=wide), exact(a[0], b[1])
        yield f"{name} Dst second", modelled(b[1], held, -0.0, wide=wide), exact(b[1], a[0])


def broadcasts(a, b, wide):
    for kind, part in {"row": np.s_[:1], "col": np.s_[:, :1], "scalar": np.s_[:1, :1]}.items():
        for name, (modelled, exact) in OPERATIONS.items():
            yield (
                f"{name} {kind}",
                modelled(a[0], model.bcast(b[1], kind), wide=wide),
                exact(a[0], b[1][part]),
            )
        yield f"unary {kind}", model.copy(model.bcast(b[2], kind), wide=wide), b[2][part] + blank(1)[0]
    for row in (5, 26):
        yield f"add row {row}", model.add(a[0], b[1][row], wide=wide), a[0] + b[1][row]


def reductions(a, wide):
    def entry(x, op, kind, scaler, exact):
        return f"{op} {kind} {scaler}", in_tile(model.reduce(x, op, kind, scaler, wide=wide)), in_tile(exact)

    for kind, axis in AXES.items():
        x, times = np.concatenate(a[:3], axis), 1
        if kind == "scalar":
            x, times = np.hstack(a[:3]), 2
        total, greatest = x.sum(axis, keepdims=True), x.max(axis, keepdims=True)
        yield entry(x, "sum", kind, 1, total)
        yield entry(x, "avg", kind, SCALERS[1], total * SCALERS[1] ** times)
        yield entry(x, "max", kind, 1, greatest)
        yield entry(x, "max", kind, SCALERS[1], greatest / 16**times)
    part, block = a[0][:, :WEIGHTED], np.hstack(a[1:])
    yield entry(part, "sum", "row", 0.5, part.sum(1, keepdims=True) / 2)
    yield entry(block, "max", "row", 1, block.max(1, keepdims=True))
    yield entry(np.hstack([part, part[:, :12]]), "max", "row", 0.5, part.max(1, keepdims=True) / 2)


def products(a, b, wide):
    def entry(name, x, y, old=0, run=None):
        return name, model.matmul(x, y, model.copy(old, wide=wide), wide=wide, run=run), x @ y + old

    yield entry("tiles", np.hstack(a[:2]), np.vstack(b[::2]))
    yield entry("transposed onto Dst", a[0], b[1].T, a[3])
    for right in (b, b.swapaxes(1, 2)):
        for row, column in np.ndindex(2, 2):
            yield entry("block", np.hstack(a[2 * row :][:2]), np.vstack(right[column::2]), run=1)
    yield from (entry("tall block", x, b[0]) for x in a[1:])
    yield from (entry("wide block", a[0], y) for y in b[1:])


def operations(a, b, wide):
    """Each one's name, what the model leaves in Dst, and the result in float64."""
    a, b = a.astype(np.float64), b.astype(np.float64)
    yield from ((name, model.copy(x, wide=wide), x) for name, x in copies(a, b))
    yield from (*elements(a, b, wide), *broadcasts(a, b, wide), *reductions(a, wide), *products(a, b, wide))
    yield from ((name, model.copy(a[0], wide=wide), a[0]) for name in ("relu", "relu is reset"))


@pytest.mark.parametrize(("wide", "error"), [(False, 2**-6), (True, 2**-12)])
def test_the_model_is_close_to_float64(wide, error):
    a, b = (model.stored(normal(seed, 4, 32, 32), "float32") for seed in (1, 2))
    for name, dst, exact in operations(a, b, wide):
        assert np.abs(dst - exact).max() <= error * np.abs(exact).max(), name


def test_the_models_example():
    assert doctest.testmod(model) == (0, 2)


@pytest.mark.parametrize(
    ("formats", "options"),
    [
        (("bfloat16", "bfloat16", "bfloat16"), {}),
        (("float32", "float32", "float32"), {"fp32_dest_acc_en": True}),
        (("bfp8", "float32", "bfp8"), {"math_fidelity": "LoFi", "dst_full_sync_en": True}),
        (("tf32", "bfp4", "bfp8"), {"fp32_dest_acc_en": True, "bfp8_pack_precise": True}),
        (("bfp2", "bfp8", "bfp4"), {}),
        pytest.param(("bfp4", "bfloat16", "bfp2"), {"fp32_dest_acc_en": True}, marks=pytest.mark.soak),
    ],
    ids=lambda value: "-".join(value),
)
def test_every_operation_equals_the_model(run, put, formats, options):
    a, b = (model.stored(normal(seed, 4, 32, 32), format) for seed, format in enumerate(formats[:2]))
    expected = list(operations(a, b, options.get("fp32_dest_acc_en", False)))
    out = put(blank(len(expected)), formats[2])
    tensors = {0: put(a, formats[0]), 1: put(b, formats[1]), 2: put(scaler_tiles()), 16: out}
    _, (tiles,) = run("operations.cpp", tensors, **options)
    precise = options.get("bfp8_pack_precise", False)
    for tile, (name, dst, _) in zip(tiles, expected, strict=True):
        same_bits(tile, model.packed(dst, formats[2], precise=precise, relu=name == "relu"), name)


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
    x = model.stored(np.round(normal(4, 3, 32, 32) * 1e8), format)
    tensors = {0: put(x, format), 16: put(blank(2) + 1, format)}
    _, (tiles,) = run("adding.cpp", tensors, fp32_dest_acc_en=format != "bfloat16")
    same_bits(tiles[0], x[1])
    same_bits(tiles[1], x[0] + x[2] if format == "int32" else model.packed(x[0] + x[2], format))


def test_the_older_spelling(run, put):
    a, b = model.stored(normal(5, 2, 32, 32), "bfloat16")
    _, (tiles,) = run("older.cpp", {0: put(a), 1: put(b), 2: put(scaler_tiles()), 16: put(blank(4))})
    # The sums add to what Dst held, and the rest of that tile is packed as zeros.
    sums = in_tile(model.add(model.reduce(a, "sum", "col", wide=True), b[:1]))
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
    same_bits(results, np.stack([model.matmul(a, b, run=1 if by_block else None)] * times))
    assert times * 32 * 64 / outcome.cycles >= 0.97


@pytest.mark.parametrize(
    ("case", "cause"),
    list(enumerate([*["TILE_OUTSIDE_BUFFER"] * 5, *["BAD_FORMAT"] * 3, "DST_INDEX", "NO_SUCH_BUFFER"])),
)
def test_a_mistake_is_a_fault_on_its_line(run, put, case, cause):
    tensors = {n: put(blank(1), format) for n, format in enumerate(["int32", "float16", "bfp8"], 1)}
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
        ("pack", "llk_pack_relu_config(MAX_THRESHOLD_RELU)", "relu has no threshold"),
        ("pack_untilize", "pack_untilize_dest<1>(16, 1, 0, 1, 2)", "only whole 32x32 tiles"),
        ("reduce", "reduce_tile<MIN, REDUCE_ROW>(0, 1, 0, 0, 0)", "takes SUM, AVG or MAX"),
        ("bcast", "any_tiles_bcast<ELWDIV, ROW>(0, 1, 0, 0, 0)", "adds, subtracts or multiplies"),
    ],
)
def test_what_is_missing_does_not_compile(run, put, tmp_path, header, call, message):
    source = tmp_path / "lacking.cpp"
    source.write_text(f'#include "api/compute/{header}.h"\nvoid kernel_main() {{ {call}; }}\n')
    with pytest.raises(metal.CompileError, match=message):
        run(source, {16: put(blank(1))})
