"""The parameters, compiler flags and files of `dojix run`."""

import re
from pathlib import Path

import pytest

from dojix.sim.d1 import mesh, scalar
from dojix.sim.tools import outputs

SCALAR, VECTOR = "return 0;", "vsplat_64(3, 1); return 0;"
CORE_TABLE, NODE_TABLE = '[d1_scalar]\nsram_size = "64k"\n', '[d1_node]\nsram_size = "256k"\n'
KIB = 1024


def program(body):
    Path("a.c").write_text(f"#include <d1.h>\nint main(void) {{\n{body}\n}}\n")
    return "a.c"


@pytest.fixture
def started(monkeypatch):
    """Each run's runner, program and configuration. Nothing is simulated."""
    runs = []
    for runner in (scalar, mesh):

        def stop(*arguments, runner=runner, **_):
            runs.append((runner, arguments[0], arguments[-1]))
            raise InterruptedError

        monkeypatch.setattr(runner, "run", stop)
    return runs


@pytest.mark.parametrize(
    ("body", "tables", "options", "runner", "kib"),
    [
        (SCALAR, CORE_TABLE + NODE_TABLE, "", scalar, 64),
        (SCALAR, CORE_TABLE + NODE_TABLE, "--mesh 2x2", mesh, 256),
        (VECTOR, CORE_TABLE + NODE_TABLE, "", mesh, 256),
        (VECTOR, CORE_TABLE + NODE_TABLE, "--stack 100k", mesh, 256),
        (SCALAR, CORE_TABLE + NODE_TABLE, "--set d1_node.sram_size=128k", mesh, 128),
        (SCALAR, CORE_TABLE + NODE_TABLE, "--mesh 1x1 --set d1_scalar.sram_size=128k", mesh, 128),
        (SCALAR, CORE_TABLE, "--set sets=2", mesh, 64),
        (SCALAR, "", "--mesh 1x1 --set d1_node.sram_size=128k d1_scalar.sram_size=64k", mesh, 128),
    ],
)
def test_a_program_is_built_for_and_runs_on_the_parameters_of_its_block(
    dojix, started, body, tables, options, runner, kib
):
    Path("chip.toml").write_text(tables)
    result = dojix("run", program(body), "--config", "chip.toml", *options.split())
    found = [(ran, built.symbol("__sram_size"), config.sram_size) for ran, built, config in started]
    assert found == [(runner, kib * KIB, kib * KIB)], result.err


def test_compiler_flags_reach_the_compiler_in_order(dojix, started):
    checks = """#if __STDC_VERSION__ != 201112 || defined __CHAR_UNSIGNED__ || defined GONE || BACK != 2
    #error
    #endif
    int unused; return FROM_HEADER;"""
    Path("my header.h").write_text("#define FROM_HEADER 0\n")
    flags = ("-std=gnu11", "-fsigned-char", "-Wall", "-g", "-mtune=rocket", "-DGONE", "-UGONE", "-U", "BACK")
    result = dojix("run", *flags, "-DBACK=2", "--cflags", "-include 'my header.h'", program(checks))
    assert len(started) == 1, result.err
    assert "unused variable" in result.err


def test_a_file_named_like_a_flag_follows_two_dashes(dojix, started):
    Path(program(SCALAR)).rename("-fast.c")
    dojix("run", "--cflags", "-Wall", "--", "-fast.c")
    assert len(started) == 1


@pytest.mark.parametrize(
    ("options", "status", "reason"),
    [
        (("-Wl,--defsym=a=1",), 2, "linker"),
        (("--cflags", "'open"), 2, "quotation"),
        (("--cflags",), 2, "expected one argument"),
        (("--stack", "1.3k"), 2, "such as 4096 or 64k"),
        (("-fno-such-flag",), 1, "-fno-such-flag"),
    ],
)
def test_a_wrong_flag_is_named(dojix, options, status, reason):
    result = dojix("run", program(SCALAR), *options)
    assert result.status == status
    assert reason in result.err


def test_a_saved_elf_replaces_only_an_unchanged_one_of_ours(dojix, started):
    path, save = Path("a.elf"), ("run", program(SCALAR), "--save-elf", "a.elf")
    dojix(*save)
    dojix(*save, "-O0")
    assert (len(started), sorted(each.name for each in Path().iterdir())) == (2, ["a.c", "a.elf"])
    path.write_bytes(plain := path.read_bytes()[: -len(outputs.STAMP)])
    assert outputs.BACKUP in dojix(*save).err
    assert Path(outputs.BACKUP, "a.elf").read_bytes() == plain
    assert "built already" in dojix("run", "a.elf", "--stack", "4k").err
    assert dojix("run", "a.c", "--timeline", "a.elf").status == 2
    for content in (path.read_bytes().replace(b"main", b"mine"), Path("/bin/sh").read_bytes()):
        path.write_bytes(content)
        assert (dojix(*save).status, path.read_bytes()) == (2, content)


def test_the_issue_slots_come_before_the_summary(dojix):
    body = "volatile long n = 1e9; for (int i = 0; i < 200; i++) n = n / (i + 1) + 1000000007; return 0;"
    slots, summary = dojix("run", program(body)).err.splitlines()[-2:]
    shares = {name: int(share) for share, name in re.findall(r"(\d+)% (\w+)", slots)}
    assert slots.startswith("Issue slots: ")
    assert 96 <= sum(shares.values()) <= 104
    assert shares["retired"] == pytest.approx(100 * float(summary.split("IPC ")[1]) / 4, abs=1)
    assert list(shares)[1] == max(shares, key=shares.get) == "result"
