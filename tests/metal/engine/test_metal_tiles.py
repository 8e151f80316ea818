"""Every format and shape of tile, from the host's tensors through the unpackers and the packer, and back.

The operands are small integers wherever that makes the result exact, so most cases need no model.
"""

from pathlib import Path

import numpy as np
import pytest

from dojix.hw.tensix.tiles import TILE_SHAPES
from dojix.sim import metal
from dojix.sim.golden.tiles import from_sign_magnitude

KERNEL = Path(__file__).parents[2] / "fixtures/metal/compute/tiles.cpp"
STEPS = [
    "copy",
    "add",
    "add_row",
    "matmul",
    "accumulate",
    "relu",
    "tilize",
    "untilize",
    "untilize_rows",
    "describe",
    "add_at_once",
]
CORE, FULL = (0, 0), (32, 32)
ZERO_RELU, MIN_RELU, MAX_RELU = 1, 2, 3


@pytest.fixture(scope="module")
def device(metal_device):
    return metal_device()


class Steps:
    """Gathers steps for one run of the kernel, each with the result that it must give."""

    def __init__(self, device):
        self.device, self.program = device, metal.Program()
        self.rng = np.random.default_rng(0)
        self.arguments, self.tensors, self.checks = [], [], []

    def buffer(self, values, format, tile=FULL, layout="tile", filled=True):
        """Two tiles side by side, on a tensor."""
        sharding = metal.Sharding("height", CORE)
        tensor = self.device.tensor(values, format, tile=tile, layout=layout, sharding=sharding)
        self.tensors.append(tensor)
        size = None if layout == "tile" else metal.tile_size(format, tile)
        return self.program.circular_buffer(CORE, tensor=tensor, page_size=size, filled=filled)

    def integers(self, format, tile=FULL, low=-7, high=7, layout="tile"):
        values = self.rng.integers(low, high + 1, (tile[0], 2 * tile[1]))
        return self.buffer(values, format, tile, layout), values

    def add(self, step, a, b, expected, format=None, *, word=0, layout="tile", read=np.asarray):
        tile = expected.shape[0], expected.shape[1] // 2
        out = self.buffer(np.ones(expected.shape), format or a.format, tile, layout, filled=False)
        self.arguments += [STEPS.index(step), a.index, (b or a).index, out.index, word]
        self.checks.append((f"{step} of {a.tile} {a.format}", out.tensor, read, expected))

    def run(self, **options):
        self.program.compute(KERNEL, CORE, runtime_args=[len(self.checks), *self.arguments], **options)
        try:
            run = self.device.run(self.program, max_cycles=200_000)
            assert not run.warnings
            for name, tensor, read, expected in self.checks:
                np.testing.assert_array_equal(read(tensor.numpy()), expected, name)
            return run
        finally:
            for tensor in self.tensors:
                tensor.free()


@pytest.fixture
def steps(device):
    return Steps(device)


def products(a, b):
    """Of each tile of one, and the tile of the other that has the same number."""
    return np.hstack([x @ y for x, y in zip(np.hsplit(a, 2), np.hsplit(b, 2), strict=True)])


def truncated(values, bits):
    return (np.float32(values).view(np.uint32) >> 32 - bits << 32 - bits).view(np.float32)


def test_every_shape_is_copied_and_added(steps):
    formats = ["bfloat16", "bfp8", "float32", "bfp4"] * 4
    for number, tile in enumerate(TILE_SHAPES):
        (a, x), (b, y) = (steps.integers(format, tile) for format in formats[number : number + 2])
        steps.add("copy", a, None, x)
        steps.add("add", a, b, x + y, "bfp8")
    steps.run()


def test_small_tiles_are_multiplied_tilized_and_accumulated(steps):
    weights, w = steps.integers("bfp8", low=-1, high=1)
    narrow, v = steps.integers("bfloat16", (32, 16), low=-1, high=1)
    for rows in (1, 8, 16):
        a, x = steps.integers("bfloat16", (rows, 32))
        steps.add("matmul", a, weights, products(x, w))
        steps.add("matmul", a, narrow, products(x, v))
        steps.add("accumulate", a, None, 3 * x, word=3)
        steps.add("untilize", a, None, x, layout="row_major")
        steps.add("add_row", weights, a, w + x[-1], word=rows - 1)
        a, x = steps.integers("bfloat16", (rows, 32), layout="row_major")
        steps.add("tilize", a, None, x)
    steps.add("untilize_rows", weights, None, w[:4], "bfloat16", word=4, layout="row_major")
    steps.add("add_row", weights, weights, w + w[27], word=27)
    a, x = steps.integers("bfp8", (8, 32))
    steps.add("describe", a, None, np.ones(x.shape))
    (line,) = steps.run().prints
    assert [float(word) for word in line.split()[-7:]] == [272, 256, 2, 8, 8, *x[1, 47:49]]


def test_a_16_bit_dst_cuts_fp32_and_moves_uint16_and_the_relu_has_thresholds(steps):
    values = steps.rng.normal(size=(32, 64))
    steps.add("copy", steps.buffer(values, "float32"), None, truncated(values, 16))
    a, x = steps.integers("uint16", low=0, high=2**16 - 1)
    steps.add("copy", a, None, x)
    steps.add("untilize", a, None, x, layout="row_major")
    a, x = steps.integers("bfloat16")
    three = 0x4040 << 16
    for format in ("bfloat16", "float32", "bfp8"):
        steps.add("relu", a, None, np.maximum(x, 0), format, word=ZERO_RELU)
        steps.add("relu", a, None, np.where(x > 3, x, 0), format, word=MIN_RELU | three)
        steps.add("relu", a, None, x.clip(0, 3), format, word=MAX_RELU | three)
    steps.add("copy", a, None, x)
    steps.run()


def test_a_32_bit_dst_takes_tf32_unless_the_buffer_is_unpacked_straight_to_it(steps):
    values = np.float32(steps.rng.normal(size=(32, 64)))
    cut, whole = (steps.buffer(values, "float32") for _ in range(2))
    steps.add("copy", cut, None, truncated(values, 19))
    steps.add("copy", whole, None, values)
    steps.add("accumulate", whole, None, values + values + values, word=3)
    steps.add("add", whole, steps.buffer(0 * values, "float32"), truncated(values, 19))
    steps.run(fp32_dest_acc_en=True, unpack_to_dest_mode={whole: "UnpackToDestFp32", cut.index: "Default"})


def test_8_bit_integers_are_multiplied_added_and_saturated(steps):
    (a, x), (b, y) = (steps.integers("int8", low=-127, high=127) for _ in range(2))
    u, z = steps.integers("uint8", low=0, high=255)
    steps.add("copy", a, None, x)
    steps.add("copy", u, None, z)
    steps.add("matmul", a, b, products(x, y), "int32", read=from_sign_magnitude)
    steps.add("matmul", u, u, products(z, z), "int32")
    steps.add("add", a, b, (x + y).clip(-127, 127))
    steps.add("accumulate", u, None, np.minimum(2 * z, 255), word=2)
    steps.add("accumulate", a, None, 9 * x, "int32", word=9, read=from_sign_magnitude)
    steps.add("untilize", a, None, x, layout="row_major")
    rows, z = steps.integers("uint8", low=0, high=255, layout="row_major")
    steps.add("tilize", rows, None, z)
    steps.run(fp32_dest_acc_en=True)


@pytest.mark.parametrize("wide", [False, True])
def test_fp16_keeps_its_eleven_bits(steps, wide):
    (a, x), (b, y) = (steps.integers("float16", low=-1000, high=1000) for _ in range(2))
    steps.add("copy", a, None, x)
    steps.add("add", a, b, x + y)
    steps.add("accumulate", a, None, 2 * x, word=2)
    # The threshold has the format of a 16-bit Dst, and is otherwise a BF16.
    steps.add("relu", a, None, x.clip(0, 3), word=MAX_RELU | (0x4040 if wide else 0x4200) << 16)
    (c, p), (d, q) = (steps.integers("float16") for _ in range(2))
    steps.add("matmul", c, d, products(p, q))
    large = steps.buffer(np.resize([1.0009765625, -1e9, 1e-9], (32, 64)), "float32")
    steps.add("copy", large, None, np.resize([1.0009765625, -131_008, 0], (32, 64)))
    steps.run(fp32_dest_acc_en=wide)


@pytest.mark.parametrize(
    ("step", "format", "word", "message"),
    [
        ("copy", "int8", 0, r"holds Int8: integers need fp32_dest_acc_en.*\[BAD_FORMAT"),
        ("accumulate", "uint16", 2, r"holds UInt16: .* cannot be accumulated in L1.*\[BAD_FORMAT"),
        ("relu", "bfloat16", MIN_RELU | 0xBF80 << 16, r"\[ASSERTION"),
    ],
)
def test_what_a_card_cannot_do_is_a_fault(steps, step, format, word, message):
    buffers = {each: steps.integers(each, low=0) for each in ("int8", "uint16", "bfloat16")}
    a, x = buffers[format]
    steps.add(step, a, None, x, word=word)
    with pytest.raises(metal.RunError, match=message):
        steps.run()


def test_integers_do_not_go_with_floats(steps):
    (a, x), (b, _) = (steps.integers(format) for format in ("bfloat16", "int8"))
    steps.add("matmul", a, b, x)
    with pytest.raises(metal.RunError, match=r"do not go with floats.*\[BAD_FORMAT"):
        steps.run(fp32_dest_acc_en=True)


def test_a_misaligned_page_is_named_with_the_tiles_own_alignment(device):
    program = metal.Program()
    tiles = program.circular_buffer(CORE, pages=3, format="bfp8", tile=(16, 32), page_size=560, filled=True)
    out = program.circular_buffer(CORE, pages=2)
    program.compute(KERNEL, CORE, runtime_args=[1, 0, tiles.index, tiles.index, out.index, 0])
    with pytest.raises(metal.RunError, match="not a multiple of 32: check the page size"):
        device.run(program)


def test_adding_to_a_page_that_was_never_written_is_warned_of(device):
    with device.tensor(np.ones((32, 64)), memory="l1", format="bfloat16") as ones:
        program = metal.Program()
        tiles = program.circular_buffer(CORE, tensor=ones, filled=True)
        out = program.circular_buffer(CORE, pages=2)
        program.compute(
            KERNEL, CORE, runtime_args=[1, STEPS.index("add_at_once"), 0, tiles.index, out.index, 0]
        )
        with pytest.warns(metal.DeviceWarning) as warnings:
            device.run(program)
    assert any(
        "pack_reconfig_l1_acc(0) for the first [UNWRITTEN_L1]" in str(each.message) for each in warnings
    )


def test_two_widths_of_exponent_are_refused(steps):
    (a, x), (b, _) = (steps.integers(format) for format in ("float16", "bfp8"))
    steps.add("add", a, b, x)
    with pytest.raises(metal.DeviceError, match=r"cb 0 of float16 and cb 1 of bfp8 on \(0,0\)"):
        steps.run()


@pytest.mark.parametrize("tile", [(3, 32), (32, 8), (64, 32), 32, (16.0, 32), (1, 16, 1), "32x32"])
def test_a_shape_that_no_tile_has_is_refused(device, tile):
    for call in (
        lambda: device.empty(32, tile=tile),
        lambda: metal.Program().circular_buffer(CORE, 0, 1, tile=tile),
    ):
        with pytest.raises(metal.DeviceError, match=r"a tile is \(rows, columns\)"):
            call()


@pytest.mark.parametrize(
    ("modes", "message"),
    [
        ("UnpackToDestFp32", "must be a list"),
        (["Fp32"], "Default.*UnpackToDestFp32"),
        ({64: "Default"}, "0 to 63"),
    ],
)
def test_a_bad_unpack_to_dest_mode_is_refused(modes, message):
    with pytest.raises(metal.DeviceError, match=message):
        metal.Program().compute(KERNEL, CORE, unpack_to_dest_mode=modes)


def test_a_tensor_is_padded_to_its_own_tiles(device):
    values = np.arange(2 * 5 * 40).reshape(2, 5, 40) % 100
    with device.tensor(values, "bfp8", tile=(4, 32)) as tensor:
        assert (tensor.padded_shape, tensor.pages, tensor.page_size) == ((2, 8, 64), 8, 144)
        np.testing.assert_array_equal(tensor.numpy(), values)
