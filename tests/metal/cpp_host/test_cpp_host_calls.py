"""The host API in C++, against the one in Python."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cpp_hosts import EXAMPLES, REPORT, rows

from dojix.hw.tensix.tiles import TileShape
from dojix.sim import metal
from dojix.sim.golden.tiles import pack_host, tilize, unpack_host, untilize


def test_work_is_split_as_python_splits_it(play):
    cases = [(row_wise, units) for row_wise in (False, True) for units in range(30)]
    for (row_wise, units), split in zip(cases, rows(play("splits").out), strict=True):
        count, cores, first, second, more, fewer, ranges = split
        work = metal.split_work(metal.CoreRange((0, 0), (3, 2)), units, row_wise=row_wise)
        shares = [(tuple(core), more) for core in first] + [(tuple(core), fewer) for core in second]
        assert shares == [(core, len(share)) for core, share in work.items()]
        assert (count, cores) == (len(work), first + second)
        assert ranges <= 3
        assert not second or more == fewer + 1


def test_sets_of_cores_and_enumerations_print(play):
    assert play("names").out.replace("x=", "").replace("y=", "").splitlines() == [
        "{[(0,0) - (2,0)], [(0,1) - (0,1)], [(0,2) - (2,2)]}",
        "{[(1,1) - (2,1)]}",
        "{[(0,0) - (2,0)], [(0,1) - (3,1)], [(0,2) - (2,2)]}",
        "BufferType::L1 DataFormat::RawUInt32 MathFidelity::LoFi 16",
        "(1, 1) ShardOrientation::COL_MAJOR 4.5",
        "info: 256 258 1",
    ]


def test_tiles_and_formats_are_pythons_and_a_host_runs_by_itself(host):
    x = np.random.default_rng(1).normal(size=(64, 96)).astype(np.float32)
    x.view(np.uint32)[0] = x.view(np.uint32)[0] & 0xFFFF0000 | 0x8000  # Ties.
    printed = subprocess.check_output([host, "numbers"], input=x.tobytes()).decode()
    *packed, unpacked, flat_tiles, flat_unpacked = rows(printed)
    formats = metal.DataFormat.Float16_b, metal.DataFormat.Bfp8_b, metal.DataFormat.Bfp4_b
    for words, format in zip(packed, formats, strict=True):
        assert np.array(words, np.uint32).tobytes() == pack_host(tilize(x), format).tobytes()
    stored = untilize(unpack_host(pack_host(tilize(x), formats[1]), formats[1]), x.shape)
    assert np.array_equal(np.array(unpacked, np.float32), stored.ravel())
    assert np.array_equal(np.array(flat_unpacked, np.float32), stored.ravel())  # The blocks are the same.
    flat = TileShape(2, 32)
    expected = pack_host(tilize(x.reshape(-1, 32), flat), formats[1], flat)
    assert np.array(flat_tiles, np.uint32).tobytes() == expected.tobytes()


def test_short_tiles_and_the_mode_of_unpacking_reach_the_kernel(play):
    result = play("through_dst", options=["--strict"])
    assert rows(result.out) == [[0x3F800000] * 2, [0x3F800001] * 2], result.err


@pytest.mark.parametrize(
    ("layout", "column_major", "shard", "tiles"),
    [
        (2, 0, (1, 4), [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11], [12, 13, 14, 15]]),
        (2, 1, (4, 1), [[0, 1, 2, 3], [8, 9, 10, 11], [4, 5, 6, 7], [12, 13, 14, 15]]),
        (3, 0, (4, 1), [[0, 4, 8, 12], [1, 5, 9, 13], [2, 6, 10, 14], [3, 7, 11, 15]]),
        (4, 1, (2, 2), [[0, 1, 4, 5], [8, 9, 12, 13], [2, 3, 6, 7], [10, 11, 14, 15]]),
    ],
    ids=["height", "height_in_runs", "width", "block"],
)
def test_shards_lie_where_metalium_puts_them_and_a_kernel_finds_them(
    play, layout, column_major, shard, tiles
):
    result = play("sharded", layout, column_major, *shard, options=["--strict", "-I", EXAMPLES / "common"])
    assert result.status == 0, result.err
    assert rows(result.out) == tiles


def test_a_workload_is_changed_launched_again_and_traced(play, monkeypatch):
    monkeypatch.setenv("TT_METAL_DPRINT_CORES", "(1,0)-(1,1),(5,5)")
    result = play("relaunch", options=["--timeline", "run.json", "--strict"])
    assert result.status == 0, result.err
    printed = [f"0:(x=1,y=0):BR: a b 9 22 {moved}" for moved in (0, 256, 256, 256)]
    assert result.out.splitlines() == [*printed, "[104]", "[162]"]
    assert len(re.findall(REPORT, result.err)) == 4
    assert sorted(map(str, Path().iterdir())) == ["run.2.json", "run.3.json", "run.4.json", "run.json"]
    assert "core (1,0)" in Path("run.4.json").read_text()


def test_short_vectors_regions_and_a_device_that_is_opened_again(play):
    result = play("transfers")
    assert rows(result.out) == [[4, 5, 6, 7], [7, 8, *[0] * 10], [0, 0, 0, 0, 1, 2, 3, 4, 0, 0, 0, 0]]
    assert re.fullmatch(r"dojix: warning: a vector of 8 bytes is written to a buffer of 48 .*\n", result.err)


def test_a_kernel_with_older_offsets_is_told_which_release_it_needs(play):
    refused = play("old_offsets")
    assert refused.status == 1
    assert "--release 0.67" in refused.err
    assert play("old_offsets", options=["--release", "0.67"]).out == "0:(x=0,y=0):BR: 1\n"


def test_a_wrong_call_throws_and_the_device_goes_on(play):
    messages = [
        "nothing",
        "device 0 is open already",
        "there is no device 1",
        "one chip, and not a mesh of 2×4",
        "100 bytes is not whole pages of 64",
        "but the largest free block has",
        "core (2,0) is outside the grid of 2x2, which --grid sets",
        "core (0,2) is outside the grid of 2x2, which --grid sets",
        "there is no kernel file lost.cpp",
        "are both on BRISC of (0,0)",
        "cb 0 has no page size",
        "cannot change to 2",
        "the program has been moved",
        "has been deallocated",
        "1000 elements are not whole matrices of 32×32",
    ]
    for message, line in zip(messages, play("mistakes").out.splitlines(), strict=True):
        assert message in line


@pytest.mark.parametrize(
    ("options", "grid"),
    [([], (8, 8)), (["--set", "rows=3"], (8, 3)), (["--preset", "blackhole"], (14, 10))],
)
def test_the_grid_and_static_objects(dojix, host, options, grid):
    result = dojix("metal", host, *options, "--", "statics")
    assert (result.status, result.out, result.err) == (0, "(x={},y={})\n".format(*grid), "")
