"""What a card gives where its inits' state matters, and the other forms of each call."""

from pathlib import Path

import numpy as np
import pytest

from dojix.sim import metal
from dojix.sim.golden.metal import matmul, packed, stored

KERNELS = Path(__file__).parents[2] / "fixtures/metal/compute"
CORE = (0, 0)
# Small integers, so that the order of a sum does not matter.
A, B = np.random.default_rng(0).integers(-3, 4, (2, 4, 32, 32)).astype(np.float32)
RISING = A + np.arange(32)[:, None] % 5 - np.arange(32) % 3
"""Its rows and columns have different maxima."""
ONES = np.zeros((32, 32))
ONES[[0, 16]] = 1
FACE_WEIGHTS = np.kron([[1, 2], [0.5, 0.25]], np.ones((16, 16)))


def run(device, kernel, tensors, warnings=0, **options):
    program = metal.Program()
    for index, tensor in tensors.items():
        page_size = metal.tile_size(tensor.format)
        program.circular_buffer(CORE, index, tensor=tensor, page_size=page_size, filled=index < 16)
    program.compute(KERNELS / kernel, CORE, **options)
    outcome = device.run(program, max_cycles=1_000_000)
    assert len(outcome.warnings) == warnings, outcome.warnings
    return [tensor.numpy() for index, tensor in tensors.items() if index >= 16]


def check(tiles, expected):
    """To BF16, which holds nearly all of these results exactly."""
    for tile, (name, exact) in zip(tiles, expected, strict=True):
        np.testing.assert_array_equal(tile, stored(in_tile(exact), "bfloat16"), name)


def in_tile(x):
    x = np.atleast_2d(x)
    return np.pad(x, [(0, 32 - size) for size in x.shape])


def column(x):
    return np.reshape(x, (-1, 1))


def within_faces(x):
    return x.reshape(2, 16, 2, 16).transpose(0, 3, 2, 1).reshape(32, 32)


def on_silicon(a, release):
    x = a[0]
    weighted = x * FACE_WEIGHTS
    yield "column sums weigh each face by its own", weighted.sum(0)
    yield "so do column maxima", weighted.max(0)
    by_top_faces = x * FACE_WEIGHTS[:1]
    yield (
        "v0.81's row sums use the top faces",
        column((weighted if release == "0.67" else by_top_faces).sum(1)),
    )
    yield "row maxima", column(weighted.max(1))
    yield "a whole sum is weighed again by the last face", weighted.sum() * 0.25
    yield "a block's maxima use face 0", column(np.hstack(a[:2]).max(1))
    yield "the init gives the block's width", column(np.hstack(a[:2]).max(1))
    yield "so does a reinit", column(x.max(1))

    in_row_0 = within_faces(a[1])[:, 0]
    yield "running maxima are in row 0", column(np.maximum(x.max(1), in_row_0))
    yield "v0.81's running sums are not", column(x.sum(1) + (in_row_0 if release == "0.67" else a[1][:, 0]))
    unmasked = in_tile(column(x.max(1)))
    yield "without the mask, row 0 shows", np.where(unmasked != 0, unmasked, within_faces(unmasked))

    yield from (("sums", x.sum(0)), ("the mask covers another tile", a[1][0]))
    yield "an uninit before the pack ends the mask", np.full((32, 32), 7)
    yield from (("a mask with no reduction", a[1][:, :1]), ("cleared", a[1]), ("a start-up ends it", a[1]))

    yield "only the init transposes", matmul(x, a[1])
    yield from (("a tall block has the init's kt_dim", matmul(left, a[1])) for left in a[::2])
    yield "adding to L1 outlasts v0.67's long init", a[0] + a[1]
    yield from (("tilize has the init's pitch", tile) for tile in a[1:3])


@pytest.mark.parametrize("release", ["0.81", "0.67"])
def test_results_that_depend_on_the_engines_state(metal_device, release):
    device = metal_device(release=release)
    expected = list(on_silicon(RISING, release))
    tensors = {
        0: device.tensor(RISING, "bfloat16", memory="l1"),
        1: device.tensor(np.hstack(RISING), "bfloat16", memory="l1", layout="row_major"),
        2: device.tensor(np.stack([ONES * FACE_WEIGHTS, ONES]), "bfloat16", memory="l1"),
        16: device.tensor(np.zeros((len(expected), 32, 32)), "bfloat16", memory="l1"),
        17: device.tensor(np.full((64, 32), 9), "bfloat16", memory="l1", layout="row_major"),
    }
    with pytest.warns(metal.DeviceWarning, match="packs a tile that no reduction made"):
        tiles, rows = run(device, "silicon.cpp", tensors, warnings=1)
    check(tiles, expected)
    # Both of `block_rt_dim` are the first row of tiles, and only v0.67's init ends relu.
    np.testing.assert_array_equal(rows[:32], RISING[0] if release == "0.67" else RISING[0].clip(0))
    np.testing.assert_array_equal(rows[32:], 9)


def broadcasts(a, b, *operations):
    for operation in operations:
        for part in (np.s_[:1], np.s_[:, :1], np.s_[:1, :1]):
            yield f"{operation.__name__} {part}", operation(a, b[part])


def forms(a, b):
    arithmetic = (np.add, np.subtract, np.multiply)
    yield from ((f"{op.__name__} block", op(a[n], b[n + 1])) for op in arithmetic for n in range(2))
    yield from broadcasts(a[0], b[1], *arithmetic)
    yield "Dst as either operand", a[3] + (b[1] - a[0]) * b[2]
    yield from (("transpose_block", tile.T) for tile in a[1:3])
    yield "a 16-bit transpose_dest always moves the faces", a[0].T
    yield from (("reduce_block", tile.sum(0)) for tile in a[1:3])
    yield "maxima of a run-time block", column(np.hstack(a[1:]).max(1))
    yield "and with v0.81's options", column(np.hstack(a[1:3]).max(1))
    yield "a product after the calls that do nothing", a[0] @ b[1]

    yield from (("copy_block_matmul_partials", tile) for tile in a[1:3])
    yield from (("transpose_wh", a[1].T), ("and back in Dst", a[1]), ("reuse", (a[0] - b[1]) * b[2]))
    for op in arithmetic:
        yield from broadcasts(a[0], b[1], op)
        yield f"{op.__name__} by its template", op(a[0], b[1][0, 0])
    yield "init_bcast", a[0] - b[1][:, :1]
    yield from (("unary_bcast", np.broadcast_to(part, (32, 32))) for part in (b[1][:1], b[1][:, :1]))
    yield from (("mm_block_init", a[0] @ tile.T) for tile in b[1:3])
    yield from (("with_dt", a[0] @ b[1]), ("with_both_dt", a[0] @ b[1].T))

    yield "llk_unpack_A_init", within_faces(a[0])
    yield "llk_math_eltwise_binary_init", 2 * (a[0] - b[1][:1])
    yield "llk_math_reduce_init", a[0].max(0)
    yield from (("llk_matmul_pack", b[2]), ("llk_matmul_pack", b[3]), ("llk_pack", b[1].clip(0)))
    yield from (("tilize", tile) for tile in [*a, *a, *a])


def test_the_other_forms_of_each_call(metal_device):
    device = metal_device()
    expected = list(forms(RISING, B))
    tensors = {
        0: device.tensor(RISING, "bfloat16", memory="l1"),
        1: device.tensor(B, "bfloat16", memory="l1"),
        2: device.tensor(ONES, "bfloat16", memory="l1"),
        3: device.tensor(np.hstack(RISING), "bfloat16", memory="l1", layout="row_major"),
        16: device.tensor(np.zeros((len(expected), 32, 32)), "bfloat16", memory="l1"),
        17: device.tensor(np.zeros((96, 64)), "bfloat16", memory="l1", layout="row_major"),
    }
    tiles, rows = run(device, "forms.cpp", tensors)
    check(tiles, expected)
    np.testing.assert_array_equal(rows, np.vstack([np.hstack(RISING[n : n + 2]) for n in range(3)]))


def test_each_form_of_a_reconfig_gives_its_srcs_their_formats(metal_device):
    """One that did not would draw a warning."""
    device = metal_device()
    a, b = A[0], B[0]
    expected = list(enumerate([b + a, b + b, a + b, b + a, a + b, a + a] * 5))
    tensors = {
        0: device.tensor(a, "bfloat16", memory="l1"),
        1: device.tensor(b, "bfp8", memory="l1"),
        16: device.tensor(np.zeros((len(expected), 32, 32)), "bfloat16", memory="l1"),
    }
    (tiles,) = run(device, "reconfigs.cpp", tensors)
    check(tiles, [(f"sum {number}", exact) for number, exact in expected])


@pytest.mark.parametrize("release", ["0.81", "0.67"])
def test_results_with_a_32_bit_dst(metal_device, release):
    device = metal_device(release=release)
    a = (A[:2] + 4) * np.float32(1 + 2**-8 + 2**-9)
    is_old = release == "0.67"
    fast = a if is_old else (a.view(np.uint32) & 0xFFFF0000).view(np.float32)
    synchronised = a[0].copy()
    synchronised[0, 0] = a[0, -1, -1]
    expected = [
        ("only v0.81's start-up ends adding to L1", a[0] + 9 * is_old),
        ("transpose_dest within faces", within_faces(a[0])),
        ("a pack of two tiles, and then two of one", 3 * a[0]),
        ("the second of the two", a[1]),
        ("tensix_sync", synchronised),
        *(("tilize is exact", tile) for tile in a),
        *(("v0.81's fast tilize truncates", tile) for tile in fast),
    ]
    tensors = {
        0: device.tensor(a, "float32", memory="l1"),
        1: device.tensor(np.hstack(a), "float32", memory="l1", layout="row_major"),
        16: device.tensor(np.full((len(expected), 32, 32), 9), "float32", memory="l1"),
        17: device.tensor(np.zeros((2, 32, 32)), "bfloat16", memory="l1"),
    }
    options = {"fp32_dest_acc_en": True, "unpack_to_dest_mode": dict.fromkeys((0, 1), "UnpackToDestFp32")}
    tiles, narrow = run(device, "wide.cpp", tensors, runtime_args=[int(release[2:])], **options)
    for tile, (name, exact) in zip(tiles, expected, strict=True):
        np.testing.assert_array_equal(tile, exact, name)
    np.testing.assert_array_equal(narrow, packed(fast, "bfloat16"))


@pytest.mark.parametrize(("pool", "reduce"), [("SUM", np.sum), ("MAX", np.max)])
def test_tilizing_on_the_way_to_a_reduction(metal_device, pool, reduce):
    device = metal_device()
    matrix = np.vstack([np.hstack(RISING[:3]), np.hstack(B[:3])])
    scalers = np.stack([ONES, ONES * FACE_WEIGHTS * 2.0 ** (np.arange(32) % 3)])
    # Face 0 of the scaler weighs the rows of every face.
    weighted = matrix * np.tile(scalers[1, 0, :16], 4)[:, None]
    expected = [
        *(("two rows of tiles", part) for part in np.split(reduce(weighted, axis=0), 3)),
        ("another width", reduce(weighted[:32, :32], axis=0)),
        ("a copy after the uninit", ONES),
    ]
    tensors = {
        0: device.tensor(matrix, "bfloat16", memory="l1", layout="row_major"),
        1: device.tensor(RISING[0], "bfloat16", memory="l1", layout="row_major"),
        2: device.tensor(scalers, "bfloat16", memory="l1"),
        16: device.tensor(np.zeros((len(expected), 32, 32)), "bfloat16", memory="l1"),
    }
    defines = {"REDUCE_OP": f"PoolType::{pool}", "REDUCE_DIM": "ReduceDim::REDUCE_COL"}
    (tiles,) = run(device, "pooling.cpp", tensors, defines=defines)
    check(tiles, expected)
