"""The golden model of tiles, against published vectors and exact rational arithmetic."""

import doctest
import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from dojix.hw.tensix.tiles import (
    BLOCK_FORMATS,
    TILE_BYTES,
    TILE_SHAPES,
    Broadcast,
    Cut,
    DataFormat,
    Keep,
    Relu,
    TileShape,
)
from dojix.sim.golden import tiles
from dojix.sim.golden.tensix import math as tensix_math
from dojix.tb.tensix.tile_data import hard_words

BFP8, BFP4, BFP2, BF16, FP32 = (DataFormat[n] for n in ("Bfp8_b", "Bfp4_b", "Bfp2_b", "Float16_b", "Float32"))
TWO, HALF = Fraction(2), Fraction(1, 2)
WORDS = hard_words(np.random.default_rng(1), 4)


def tile_starting(*values):
    return np.pad(np.float32(values), (0, 1024 - len(values)))


def exact(word):
    """The magnitude, with the exponent field 255 as one more binade, and subnormals as zero."""
    field = word >> 23 & 255
    return (1 + Fraction(word % 2**23, 2**23)) * TWO ** (field - 127) if field else Fraction(0)


def binade(x):
    return math.frexp(x)[1] - 1 if x else -127


def by_host(block, width):
    top = max(map(binade, sizes := list(map(exact, block))))
    cut = [math.floor(size / TWO ** (top - 23)) for size in sizes]
    return top, [min(round(Fraction(each, 2 ** (24 - width))), 2**width - 1) for each in cut]


def by_packer(block, width, twice):
    def nearest(size, top):
        return math.floor(size / TWO ** (top - 6) + HALF)

    sizes = [min(exact(word), TWO**128) for word in block]
    if twice:
        sizes = [
            TWO**-126 if 0x7F_0000 <= word % 2**31 < 2**23 else x
            for word, x in zip(block, sizes, strict=True)
        ]
        sizes = [nearest(x, binade(x)) * TWO ** (binade(x) - 6) for x in sizes]
    top = max(map(binade, sizes))
    return top, [min(nearest(size, top), 127) // 2 ** (7 - width) for size in sizes]


def tile_bytes(words, bits, rule):
    exponents, elements = [], 0
    for n, block in enumerate(words.reshape(64, 16).tolist()):
        top, magnitudes = rule(block)
        exponents.append(top + 127)
        for k, (word, magnitude) in enumerate(zip(block, magnitudes, strict=True)):
            elements |= (magnitude and magnitude | word >> 31 << bits - 1) << (16 * n + k) * bits
    return bytes(exponents) + elements.to_bytes(128 * bits, "little")


def test_a_tile_is_four_row_major_faces_and_tiles_go_row_by_row():
    x = np.arange(2 * 64 * 96).reshape(2, 64, 96)
    tiled = tiles.tilize(x)
    for index in np.ndindex(2, 2, 3, 2, 2):
        matrix, down, across, lower, right = index
        face = x[matrix, 32 * down + 16 * lower :, 32 * across + 16 * right :][:16, :16]
        assert np.array_equal(tiled.reshape(2, 2, 3, 2, 2, 16, 16)[index], face)


@pytest.mark.parametrize(
    ("shape", "count"), [((), 1), ((40,), 2), ((33, 1), 2), ((32, 32), 1), ((2, 3, 5, 70), 18)]
)
def test_any_shape_is_padded_with_zeros_and_comes_back(shape, count):
    x = np.arange(1, 1 + math.prod(shape)).reshape(shape)
    tiled = tiles.tilize(x)
    assert tiled.shape == (count, 1024) and np.count_nonzero(tiled) == x.size
    assert np.array_equal(tiles.untilize(tiled, shape), x)


@pytest.mark.parametrize(("value", "code"), [(64.5, 0x40), (64.75, 0x41), (65.25, 0x41), (65.5, 0x42)])
def test_the_hosts_published_vectors(value, code):
    assert tiles.pack_host(tile_starting(value), BFP8)[[0, 64]].tolist() == [133, code]


def test_the_host_saturates_a_carry_and_keeps_no_sticky_bit():
    data = tiles.pack_host(tile_starting(7.9999, 1 / 32 + 2**-27, -1 / 64), BFP8)
    assert tiles.unpack_host(data, BFP8)[:3].tobytes() == np.float32([7.9375, 0, 0]).tobytes()


@pytest.mark.parametrize(("value", "code"), [(1.375, 5), (1.6875, 6), (1.2421875, 5), (1.9921875, 7)])
def test_the_packers_published_vectors(value, code):
    data = tiles.pack(tile_starting(value).view(np.uint32), BFP4, precise=True)
    assert data[[0, 64]].tolist() == [127, code]


@pytest.mark.parametrize("format", BLOCK_FORMATS)
def test_the_first_rounding_of_any_block_float_can_raise_its_exponent(format):
    words = tile_starting(1.9921875).view(np.uint32)
    twice, once = (tiles.unpack_host(tiles.pack(words, format, precise=p), format)[0] for p in (False, True))
    assert (twice, once) == (2, 2 - 2 ** (2 - BLOCK_FORMATS[format]))


@pytest.mark.parametrize(("format", "bits"), BLOCK_FORMATS.items())
def test_block_floats_round_as_rationals_do(format, bits):
    rules = [
        (tiles.pack_host(WORDS.view(np.float32), format), lambda block: by_host(block, bits - 1)),
        (tiles.pack(WORDS, format, precise=True), lambda block: by_packer(block, bits - 1, False)),
        (tiles.pack(WORDS, format), lambda block: by_packer(block, bits - 1, True)),
    ]
    for packed, rule in rules:
        assert packed.tobytes() == b"".join(tile_bytes(tile, bits, rule) for tile in WORDS)


@pytest.mark.parametrize(("format", "bits"), BLOCK_FORMATS.items())
def test_every_block_float_element_has_its_value_at_every_exponent(format, bits):
    codes = np.arange(max(2**bits, 16)).reshape(-1, 16) % 2**bits
    rows = [(exponent, row) for exponent in range(256) for row in codes.tolist()]
    data, expected, unpacked = b"", [], []
    for first in range(0, len(rows), 64):
        exponents, blocks = zip(*rows[first : first + 64], strict=True)
        elements = sum(code << n * bits for n, code in enumerate(np.ravel(blocks).tolist()))
        data += bytes(exponents) + elements.to_bytes(128 * bits, "little")
    for exponent, row in rows:
        for negative, magnitude in (divmod(code, 2 ** (bits - 1)) for code in row):
            size = math.ldexp(magnitude, exponent - 127 - (bits - 2))
            # The unpacker's exponent field has eight bits, and it treats no value of them specially.
            fraction, power = math.frexp(size)
            word = (power + 126) % 256 << 23 | int((2 * fraction - 1) * 2**23)
            unpacked.append(negative << 31 | word if magnitude else negative * 0xFF80_0000)
            size = 0.0 if size < 2**-126 else math.inf if size >= 2**128 else size
            expected.append(-size if negative else size)
    assert tiles.unpack_host(data, format).tobytes() == np.float32(expected).tobytes()
    assert tiles.unpack(data, format).tolist() == unpacked


def test_bfloat16_ties_go_to_even_on_the_host_and_away_in_the_packer():
    values = WORDS.view(np.float32)
    with np.errstate(all="ignore"):
        even = np.where(np.isnan(values), 0x7FC0, values.astype(ml_dtypes.bfloat16).view(np.uint16))
    tie = (WORDS % 2**16 == 2**15) & ~np.isnan(values)
    away = np.where(tie, WORDS // 2**16 + 1, even)
    assert (away != even).any()
    away = np.where(np.isnan(values), WORDS >> 16 & 0xFF80, np.where(away & 0x7F80, away, 0))
    assert np.array_equal(tiles.pack_host(values, BF16).view(np.uint16), even)
    assert np.array_equal(tiles.pack(WORDS, BF16).view(np.uint16), away)


def test_the_packer_rounds_tf32_to_ten_bits_of_fraction_and_leaves_fp32_alone():
    words = tiles.pack(WORDS, DataFormat.Tf32).view(np.uint32)
    for word, result in zip(WORDS.ravel().tolist(), words.ravel().tolist(), strict=True):
        size = min(exact(word), TWO**128)
        unit = TWO ** (binade(size) - 10)
        assert exact(result) == math.floor(size / unit + HALF) * unit, hex(word)
        assert result >> 31 == word >> 31 if size else result == 0, hex(word)
    assert np.array_equal(tiles.pack(WORDS, FP32).view(np.uint32), WORDS)


@pytest.mark.parametrize("format", [BF16, DataFormat.Tf32, *BLOCK_FORMATS])
def test_a_rounding_pack_keeps_infinities_and_makes_them_of_nans(format):
    words = tile_starting(np.inf, -np.inf, np.nan, -np.nan, -0.0, -1e-40).view(np.uint32)
    found = tiles.unpack(tiles.pack(words, format), format)[:6]
    assert found.tobytes() == np.float32([np.inf, -np.inf, np.inf, -np.inf, 0, 0]).tobytes()


@pytest.mark.parametrize("format", DataFormat)
def test_relu_makes_zero_of_whatever_has_its_top_bit_set(format):
    positive = WORDS.view(np.int32).clip(0)
    assert np.array_equal(tiles.pack(WORDS, format, relu=True), tiles.pack(positive, format))


@pytest.mark.parametrize("format", DataFormat)
def test_every_format_stores_what_it_can_hold(format):
    kind = tiles.HOST_TYPES[format]
    choices = (
        [0, 2, -2]
        if kind.kind == "f"
        else [max(np.iinfo(kind).min, -127 if kind == np.int8 else -np.inf), np.iinfo(kind).max, 1]
    )
    values = np.random.default_rng(2).choice(choices, (3, 1024))
    data = tiles.pack_host(values, format)
    assert (data.shape, data.dtype) == ((3, TILE_BYTES[format]), np.uint8)
    assert np.array_equal(tiles.unpack_host(data, format), values)
    assert np.array_equal(tiles.unpack_host(data.tobytes(), format), values.ravel())


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("broadcast", Broadcast)
def test_the_broadcast_comes_before_the_transpose(broadcast, transpose):
    x = np.arange(2048, dtype=np.uint32).reshape(2, 32, 32)
    seed = {"NONE": x, "COLUMN": x[:, :, :1], "ROW": x[:, :1], "SCALAR": x[:, :1, :1]}[broadcast.name]
    filled = seed + np.zeros_like(x)
    words = tiles.unpack(tiles.tilize(x).view(np.uint8), FP32, broadcast=broadcast, transpose=transpose)
    assert np.array_equal(tiles.untilize(words, x.shape), filled.swapaxes(1, 2) if transpose else filled)


def test_a_row_broadcast_by_face_takes_the_lower_faces_from_row_16():
    x = np.arange(1024, dtype=np.uint32).reshape(32, 32)
    words = tiles.unpack(tiles.tilize(x).view(np.uint8), FP32, broadcast=Broadcast.ROW, by_face=True)
    assert np.array_equal(tiles.untilize(words, x.shape), x[[0] * 16 + [16] * 16])


@pytest.mark.parametrize(
    ("keep", "rows", "columns"),
    [(Keep.ALL, 32, 32), (Keep.COLUMN, 32, 1), (Keep.ROW, 1, 32), (Keep.FIRST, 1, 1)],
)
def test_what_the_packer_does_not_keep_is_zero_and_sets_no_exponent(keep, rows, columns):
    kept = tiles.tilize(tiles.untilize(WORDS, (4, 32, 32))[:, :rows, :columns])
    assert np.array_equal(tiles.pack(WORDS, BFP8, keep=keep), tiles.pack(kept, BFP8))


def test_a_transpose_with_an_exchange_leaves_each_face_in_its_place():
    faces = np.arange(1024, dtype=np.uint32).reshape(4, 16, 16)
    words = tiles.unpack(faces.ravel().view(np.uint8), FP32, transpose=True, exchange=True)
    assert np.array_equal(words.reshape(faces.shape), faces.swapaxes(1, 2))


def test_a_broadcast_takes_any_row():
    x = np.arange(1024, dtype=np.uint32).reshape(32, 32)
    words = tiles.unpack(tiles.tilize(x).view(np.uint8), FP32, broadcast=Broadcast.ROW, row=21)
    assert np.array_equal(tiles.untilize(words, x.shape), x[[21] * 32])


@pytest.mark.parametrize(
    ("word", "tf32", "bf16", "fp16"),
    [
        (0x3FFF_FFFF, 0x3FFF_E000, 0x3FFF_0000, 0x3FFF_E000),
        (0xC800_0000, 0xC800_0000, 0xC800_0000, 0xC7FF_E000),  # -2^17 saturates.
        (0xB7FF_FFFF, 0xB7FF_E000, 0xB7FF_0000, 0x8000_0000),  # Just under 2^-15.
        (0x3840_0000, 0x3840_0000, 0x3840_0000, 0x0040_0000),  # 1.5 × 2^-15 loses its leading one.
    ],
)
def test_the_cuts(word, tf32, bf16, fp16):
    found = [tiles.unpack(np.uint32([word]).view(np.uint8), FP32, cut=cut)[0] for cut in Cut]
    assert found == [word, tf32, bf16, fp16]


def test_fp16_is_numpys_but_for_its_least_and_greatest_exponents():
    codes = np.arange(1 << 16, dtype=np.uint16)
    words = tiles.unpack(codes.view(np.uint8), DataFormat.Float16)
    exponents = codes >> 10 & 31
    plain, top = (exponents > 0) & (exponents < 31), exponents == 31
    assert np.array_equal(words.view(np.float32)[plain], codes.view(np.float16)[plain])
    assert np.array_equal(words.view(np.float32)[top] / 2, (codes[top] - 1024).view(np.float16))
    packed = tiles.pack(words, DataFormat.Float16).view(np.uint16)
    assert np.array_equal(packed, np.where(exponents, codes, 0))


def test_small_integers_are_a_sign_and_a_magnitude_and_saturate():
    int8, uint8 = DataFormat.Int8, DataFormat.UInt8
    assert tiles.pack_host([5, -5, -127], int8).tolist() == [5, 0x85, 0xFF]
    assert tiles.unpack(bytes([0x85]), int8).tolist() == [0x8000_0005]
    assert tiles.unpack(bytes([0x85]), uint8).tolist() == [0x85]
    words = [5, 0x8000_0005, 200, 0x8000_0100, 1 << 30]
    assert tiles.pack(words, int8).tolist() == [5, 0x85, 0x7F, 0xFF, 0x7F]
    assert tiles.pack(words, uint8).tolist() == [5, 0, 200, 0, 255]
    assert tiles.from_sign_magnitude(np.uint32(words)).tolist() == [5, -5, 200, -256, 1 << 30]


def test_relu_compares_after_it_has_rounded():
    words = np.float32([-3, 0.5, 1, 1.001, 1.01, np.inf]).view(np.uint32)

    def rectified(format, relu):
        return tiles.unpack_host(tiles.pack(words, format, relu=relu, threshold=0x3F80_0000), format).tolist()

    assert rectified(BF16, Relu.MIN_THRESHOLD) == [0, 0, 0, 0, 1.0078125, np.inf]
    assert rectified(BF16, Relu.MAX_THRESHOLD) == [0, 0.5, 1, 1, 1, 1]
    assert rectified(FP32, Relu.MIN_THRESHOLD)[2:4] == [0, np.float32(1.001)]
    assert rectified(FP32, Relu.MAX_THRESHOLD)[3:] == [np.float32(1.001), 1, 1]


@pytest.mark.parametrize("tile", TILE_SHAPES, ids=str)
@pytest.mark.parametrize("format", [BF16, BFP8])
def test_a_small_tile_is_the_top_left_corner(format, tile):
    x = np.random.default_rng(4).integers(-99, 99, (32, 32)).astype(np.float32)
    corner = x[: tile.rows, : tile.columns]
    data = tiles.pack(tiles.tilize(x).view(np.uint32), format, tile=tile)
    assert np.array_equal(data, tiles.pack_host(tiles.tilize(corner, tile), format, tile))
    assert np.array_equal(tiles.unpack(data, format, tile=tile).view(np.float32), tiles.tilize(corner))
    assert np.array_equal(tiles.untilize(tiles.unpack_host(data, format, tile), tile, tile), corner)


def test_a_small_tile_has_short_faces_and_metaliums_size():
    x = np.arange(64).reshape(2, 32)
    assert tiles.tilize(x, TileShape(2, 32)).tolist() == [[*x[0, :16], *x[1, :16], *x[0, 16:], *x[1, 16:]]]
    assert [TileShape(rows, 32).size(BFP8) for rows in (16, 8, 1)] == [544, 272, 48]


@pytest.mark.parametrize("format", [FP32, BF16, DataFormat.Int8])
def test_a_stride_picks_a_tile_out_of_a_row_major_matrix(format):
    x = np.random.default_rng(3).integers(-99, 99, (32, 96)).astype(np.float32)
    rows = tiles.pack_host(x, format)
    unit = min(rows.shape[1] // 3, 64)
    where = tiles.addresses(rows.shape[1] // 3 + unit - 1, format, stride=rows.shape[1] // unit)
    assert np.array_equal(tiles.unpack_host(rows.ravel()[where], format), tiles.tilize(x)[1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tiles.pack_host([1, 256], DataFormat.UInt8), "UInt8 cannot hold 256"),
        (lambda: tiles.pack_host([-1], DataFormat.UInt32), "UInt32 cannot hold -1"),
        (lambda: tiles.pack_host([0.5], DataFormat.Int32), "Int32 cannot hold 0.5"),
        (lambda: tiles.pack_host([np.nan], DataFormat.Int8), "Int8 cannot hold nan"),
        (lambda: tiles.pack_host([1j], FP32), "real numbers, not complex128"),
        (lambda: tiles.pack_host(np.zeros(16), BFP8), "whole tiles of 1024 elements, not 16"),
        (lambda: tiles.unpack(bytes(1024), BFP8), "whole tiles of 1088 bytes, not 1024"),
        (lambda: tiles.pack_host([-128], DataFormat.Int8), "Int8 cannot hold -128"),
        (lambda: tiles.untilize(WORDS, (32, 33)), "have 2048 elements, not 4096"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("module", [tiles, tensix_math])
def test_the_examples_in_the_docstrings(module):
    outcome = doctest.testmod(module)
    assert outcome.attempted and not outcome.failed
