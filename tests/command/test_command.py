"""The command's arguments, parameters and errors."""

from dataclasses import asdict

import numpy as np
import pytest

from dojix.hw.config import PRESETS, MatmulConfig, SramConfig
from dojix.sim.catalogue import BLOCKS, select
from dojix.sim.settings import differences, resolve

WRONG_CALLS = {
    "": ["verilog", "sim"],
    "frob": ["frob", "verilog"],
    "verilog matmull": ["'matmull'", "convert, matmul, matmul_axi, sram"],
    "sim nope": ["'nope'", "matmul"],
    "list nope": ["'nope'", "matmul"],
    "waves": ["one block", "matmul"],
    "bench nope": ["'nope'", "matmul"],
    "verilog --preset big": ["'big'", "tiny"],
    "verilog matmul --set unit=2": ["'unit'", "units, rows_per_cycle"],
    "verilog matmul --set ecc=true": ["'ecc'", "units"],
    "verilog --set dram.size=2": ["'dram'", "sram"],
    "verilog matmul --set units": ["KEY=VALUE", "'units'"],
    "verilog matmul --set units=3": ["units", "1, 2 or 4", "not 3"],
    "verilog matmul --set units=true": ["units", "1, 2 or 4", "true"],
    "verilog convert --set lanes=-1": ["lanes", "1 to 64", "-1"],
    "verilog sram --set ecc=maybe": ["ecc", "false or true", "maybe"],
    "verilog sram --set ports=64,16": ["ports", "8 or 64", "64,16"],
    "verilog sram --set ports=": ["ports", "1 to 12"],
    "verilog sram --set size=5000": ["size", "multiple of 1024", "5000"],
    "verilog sram --set size=1.3k": ["size", "'1.3k'"],
    "verilog sram --set size=64kg": ["size", "'64kg'"],
    "verilog d1_node --set sram.banks=8": ["sram.banks", "not selected", "d1_node"],
    "list matmul --set convert.lanes=2": ["convert.lanes", "not selected"],
    "run a.c --set sram.size=64k": ["sram.size", "not selected"],
    "verilog --prefix ../up": ["prefix", "'../up'"],
    "verilog --prefix 9lives": ["prefix", "'9lives'"],
    "verilog --config absent.toml": ["absent.toml", "No such file"],
    "verilog -o /dev/null/below": ["/dev/null is not a folder"],
    "verilog --set rows_per_cycle=3": ["rows_per_cycle", "not 3"],
    "verilog matmul tensix_math --set rows_per_cycle=8": ["tensix_math", "not 8"],
    "sim tensix_grid --preset blackhole": ["no test of tensix_grid"],
    "sim convert --seed x": ["--seed", "'x'"],
    "sim convert --test nope": ["'nope'", "showcase"],
}


def assert_refused(result, words):
    assert (result.status, result.out) == (2, "")
    assert result.err.count("\n") == 1
    for word in words:
        assert word in result.err


@pytest.mark.parametrize("call", WRONG_CALLS)
def test_a_wrong_call_gets_one_line_and_writes_nothing(dojix, tmp_path, call):
    assert_refused(dojix(*call.split()), WRONG_CALLS[call])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"[matmul]\nunits = ", ["not valid TOML"]),
        (b"[sram]\r\nsize = 64k\r\n", ["not valid TOML", 'quotes: "64k"']),
        (b"[matmull]\n", ["'matmull'", "matmul"]),
        (b"[matmul]\nunit = 1", ["'unit'", "units"]),
        (b"[matmul]\nunits = 1.0", ["units", "1.0"]),
        (b"[matmul]\nunits = true", ["units", "true"]),
        (b"[sram]\nbanks = 3", ["banks", "not 3"]),
        (b"preset = ['d1']", ["preset", "tiny"]),
        ("[matmul]".encode("utf-16"), ["UTF-8"]),
    ],
)
def test_a_wrong_file_is_refused(dojix, tmp_path, content, words):
    (tmp_path / "my.toml").write_bytes(content)
    assert_refused(dojix("verilog", "matmul", "--config", "my.toml"), words)


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_set_beats_the_file_which_beats_the_preset(tmp_path, start, newline):
    lines = [
        'preset = "tiny"',
        "sets = 3",
        "[matmul]",
        "units = 2",
        "rows_per_cycle = 8",
        "[sram]",
        "ports = [8]",
    ]
    path = tmp_path / "my.toml"
    path.write_bytes((start + newline.join(lines)).encode())
    assert resolve(select(["matmul", "sram"]), None, path, ["matmul.rows_per_cycle=4", "ecc=true"]) == {
        "matmul": MatmulConfig(units=2, rows_per_cycle=4, sets=3),
        "sram": SramConfig(size=65536, banks=2, ports=(8,), ecc=True),
    }


def test_a_key_for_every_block_passes_over_those_that_cannot_take_its_value(tmp_path, capfd):
    (path := tmp_path / "die.toml").write_text("columns = 18\nrows = 20\nrows_per_cycle = 8\n")
    configs = resolve(select([]), None, path)
    assert (configs["mesh"].columns, configs["mesh"].rows, configs["matmul"].rows_per_cycle) == (18, 20, 8)
    assert configs["tensix_grid"] == BLOCKS["tensix_grid"].config()
    assert "tensix_grid cannot have columns=18" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("text", "size"),
    [
        *((text, 65536) for text in ("64k", "64K", "64 KiB", "64kB", "65_536", "0x10000", "65536 bytes")),
        *((text, 1_310_720) for text in ("1.25MB", "1.25 MiB", "1280k")),
    ],
)
def test_a_size_may_have_a_unit(tmp_path, text, size):
    (path := tmp_path / "my.toml").write_text(f'[sram]\nsize = "{text}"\n')
    sram, expected = select(["sram"]), {"sram": SramConfig(size=size)}
    assert resolve(sram, texts=[f"size={text}"]) == resolve(sram, file=path) == expected


@pytest.mark.parametrize("block", BLOCKS)
def test_a_configuration_takes_numpy_values_and_is_the_same_with_them(block):
    plain = BLOCKS[block].config()
    config = BLOCKS[block].config(**{key: np.array(value)[()] for key, value in asdict(plain).items()})
    assert (repr(config), hash(config)) == (repr(plain), hash(plain))


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_is_legal_and_can_be_spelled_with_set(preset):
    for name, config in resolve(select([]), preset).items():
        assert resolve(select([name]), texts=differences(config)) == {name: config}


def test_the_defaults_are_the_published_sizes_and_d1_adds_ecc():
    default, d1 = (resolve(select([]), preset) for preset in (None, "d1"))
    assert default["matmul"].macs_per_cycle == 256
    assert default["sram"].size == d1["sram"].size == 1.25 * 2**20
    assert (default["sram"].ecc, d1["sram"].ecc) == (False, True)


def test_list_gives_blocks_then_parameters_and_ports(dojix):
    assert all(name in dojix("list").out for name in BLOCKS)
    rows = [line.split()[:3] for line in dojix("list", "convert", "--set", "lanes=2").out.splitlines()]
    assert ["lanes", "2", "1"] in rows
    assert ["o_data", "out", "64"] in rows


def test_set_takes_several_values_and_may_come_before_the_block(dojix):
    listing = dojix("list", "--set", "slots=2", "data_bytes=1", "router").out
    assert {("slots", "2"), ("data_bytes", "1")} <= {tuple(line.split()[:2]) for line in listing.splitlines()}


def test_a_missing_tool_is_an_error(dojix, monkeypatch):
    monkeypatch.setenv("DOJIX_TOOLS", "path")
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("DOJIX_CACHE", "cache")
    result = dojix("synth", "convert", "--preset", "tiny")
    assert result.status == 1
    assert "yosys is not on PATH" in result.err
