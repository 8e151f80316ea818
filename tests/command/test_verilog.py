"""What `dojix verilog` writes."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import toy_library as toy
import yaml
from amaranth import Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from dojix.sim.catalogue import BLOCKS, select
from dojix.sim.settings import resolve
from dojix.sim.synthesis.cells.timing import find_opensta
from dojix.sim.tools.toolchain import VERILATOR, Toolchain
from dojix.sim.verilog.emit import emit as emit_design

COMMAND = Path(sys.executable).with_name("dojix")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def emit(folder, *arguments, hash_seed="1"):
    environment = dict(os.environ, PYTHONHASHSEED=hash_seed)
    subprocess.run([COMMAND, "verilog", *arguments, "-o", folder], env=environment, check=True)
    return folder


def lint(folder, *arguments):
    printed = VERILATOR.run("verilator", "--lint-only", "-Wall", "dojix.vlt", *arguments, cwd=folder)
    assert "%Warning" not in printed


@pytest.fixture(scope="module")
def default(tmp_path_factory):
    return emit(tmp_path_factory.mktemp("default"))


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return emit(tmp_path_factory.mktemp("tiny"), "--preset", "tiny", "--prefix", "small")


@pytest.mark.parametrize("block", BLOCKS)
def test_it_passes_lint(default, tiny, block):
    if block != "d1_die":
        lint(default, "-F", f"{block}.f", "--top-module", f"dojix_{block}")
    lint(tiny, "-F", f"{block}.f", "--top-module", f"small_{block}")


def test_a_die_is_360_of_one_node_and_passes_lint_apart_from_it(default, tmp_path):
    """Verilator has not the memory for them all, so the node is linted alone, and the rest with it empty."""
    row, node = ((default / f"dojix_d1_die_{part}.v").read_text() for part in ("row", "node"))
    rows = (default / "dojix_d1_die.v").read_text().count("dojix_d1_die_row ")
    assert (row.count("dojix_d1_die_node "), rows, len(list(default.glob("dojix_d1_die_node*.v")))) == (
        18,
        20,
        1,
    )
    lint(default, "-F", "d1_die.f", "--top-module", "dojix_d1_die_node")
    (empty := tmp_path / "dojix_d1_die_node.v").write_text(node.split("\n);\n")[0] + "\n);\nendmodule\n")
    others = [name for name in (default / "d1_die.f").read_text().split() if name != empty.name]
    (waiver := tmp_path / "empty.vlt").write_text(f'`verilator_config\nlint_off -file "{empty}"\n')
    lint(default, waiver, *others, empty, "--top-module", "dojix_d1_die")


def test_the_ecc_passes_lint(tmp_path):
    lint(emit(tmp_path, "sram", "--preset", "d1"), "-F", "sram.f")


def test_signals_of_no_bits_pass_lint(tmp_path):
    lint(emit(tmp_path, "router", "--preset", "tiny", "--set", "classes=1"), "-F", "router.f")


def test_each_waiver_has_a_reason_and_none_hides_a_real_fault(default):
    text = (default / "dojix.vlt").read_text()
    waiver = r'^// \w.{20,}\nlint_off (?:-rule (\w+) -file \S+|-file \S+ -match "\w[\w ]{20,}\*")$'
    rules = re.findall(waiver, text, re.MULTILINE)
    assert 0 < len(rules) == text.count("lint_off") <= 6
    assert not {"LATCH", "UNOPTFLAT", "UNDRIVEN", "MULTIDRIVEN", "ALWCOMBORDER"} & set(rules)
    assert set(filter(None, rules)) <= {"WIDTH", "UNUSEDSIGNAL", "CASEINCOMPLETE"}, (
        "does 5.006 know the rule?"
    )


@pytest.mark.soak
@pytest.mark.parametrize("block", BLOCKS)
def test_the_verilator_of_debian_12_reads_the_waivers_and_passes_it(tiny, block):
    old = Toolchain("verilator", ("verilator=5.006",))
    assert "%Warning" not in old.run(
        "verilator", "--lint-only", "-Wall", "dojix.vlt", "-F", f"{block}.f", cwd=tiny
    )


def test_initial_values_can_be_left_out(tiny, tmp_path):
    initial = re.compile(r"^  (?:initial|(?:output )?reg [^/\n]* = )", re.MULTILINE)
    emit(
        tmp_path,
        "tensix_riscv",
        "tensix_unpack",
        "--preset",
        "tiny",
        "--prefix",
        "small",
        "--no-initial-values",
    )
    names = [path.name for path in tmp_path.glob("*.v")]
    assert {"  initial", "  reg _wake_ = "} < {
        found for name in names for found in initial.findall((tiny / name).read_text())
    }
    assert not [name for name in names if initial.search((tmp_path / name).read_text())]
    lint(tmp_path, "-Wno-MULTITOP", "-F", "tensix_riscv.f", "-F", "tensix_unpack.f")


@pytest.mark.parametrize("unit", ["1ps", "1ns"])
def test_opensta_takes_the_sdc_and_finds_every_port_constrained(tiny, tmp_path, unit):
    """Each port of the block's header is given a flip-flop, so that its path can be timed."""
    top = BLOCKS["convert"].design(resolve(select(["convert"]), "tiny")["convert"]).top
    declarations = [
        f"{'output' if p.output else 'input'} {f'[{p.width - 1}:0]' * (p.width > 1)} {p.name};"
        for p in top.ports
    ]
    bits = [
        (port.name if port.width == 1 else f"{port.name}[{bit}]", "Q" if port.output else "D")
        for port in top.ports[1:]
        for bit in range(port.width)
    ]
    cells = [f"DFF f{n}(.CK(clk), .{pin}({bit}));" for n, (bit, pin) in enumerate(bits)]
    header = f"module top({', '.join(port.name for port in top.ports)});"
    (tmp_path / "top.v").write_text("\n".join([header, *declarations, *cells, "endmodule"]))
    (tmp_path / "toy.lib").write_text(toy.liberty(time_unit=unit))
    sdc = (tiny / "convert.sdc").read_text()
    if unit == "1ps":  # As its comment says.
        sdc = sdc.replace("-time ns", "-time ps").replace("period 0.740", "period 740")
    (tmp_path / "top.sdc").write_text(sdc)
    script = ["read_liberty toy.lib", "read_verilog top.v", "link_design top", "read_sdc top.sdc"]
    script.append('foreach path [find_timing_paths -group_count 9999] { puts "slack [$path slack]" }')
    (tmp_path / "script.tcl").write_text("\n".join([*script, ""]))
    command = [find_opensta(), "-no_init", "-no_splash", "-exit", "script.tcl"]
    printed = subprocess.check_output(command, cwd=tmp_path, stderr=subprocess.STDOUT, text=True)
    assert not re.search("Warning|Error", printed), printed
    slacks = [round(float(seconds) * 1e12) for seconds in re.findall(r"slack (\S+)", printed)]
    assert sorted(slacks) == sorted(
        740 - (toy.CLOCK_TO_Q_PS if pin == "Q" else toy.SETUP_PS) for _, pin in bits
    )


@pytest.mark.parametrize("block", BLOCKS)
def test_its_list_of_memories_has_every_array(default, block):
    listed = yaml.safe_load((default / f"{block}.memories.yaml").read_text())
    declared = [
        (name.removesuffix(".v"), array, int(last_row) + 1, int(top_bit) + 1)
        for name in (default / f"{block}.f").read_text().split()
        for top_bit, array, last_row in re.findall(
            r"reg \[(\d+):0\] (\w+) \[(\d+):0\];", (default / name).read_text()
        )
    ]
    assert sorted((each["module"], each["array"], each["rows"], each["width"]) for each in listed) == sorted(
        declared
    )
    macros = [each for each in listed if each["macro"]]
    assert all(each["ports"] in ("1RW", "1R1W") and each["registered_read"] for each in macros)
    assert all(re.search(r"_[a-z0-9]+_(ram|bank)$", each["module"]) for each in macros), "name its purpose"


def test_a_die_lists_the_sram_of_all_its_nodes(default):
    listed = yaml.safe_load((default / "d1_die.memories.yaml").read_text())
    banks = [each for each in listed if "_sram_bank" in each["module"]]
    assert sum(each["instances"] * each["rows"] * each["width"] for each in banks) == 360 * 1280 * 1024 * 8


def test_each_file_is_one_module_of_one_block(default):
    listed = [name for block in BLOCKS for name in (default / f"{block}.f").read_text().split()]
    assert sorted(listed) == sorted(path.name for path in default.glob("*.v"))
    for name in listed:
        text = (default / name).read_text(encoding="ascii")
        assert re.findall(r"^module (\w+)", text, re.MULTILINE) == [name.removesuffix(".v")]
        assert not re.search(r"\\|\.py\b|/\w+/|lint_off", text), f"{name} has an escape, a path or a waiver"


def test_every_signal_has_a_name(default):
    for path in default.glob("*.v"):
        nameless = re.findall(
            r"^  (?:wire|reg) .*\b(\w*(?:signal|like)(?:_\d+)?)\b", path.read_text(), re.MULTILINE
        )
        assert not nameless, path.name


def test_no_net_is_anonymous_and_each_array_has_one_writer(default):
    for path in default.glob("*.v"):
        text = path.read_text()
        assert not re.search(r"\b_\d+_\b|\bunread(_\d+)?;", text), path.name
        arrays = set(re.findall(r"reg \[\d+:0\] (\w+) \[", text))
        blocks = [set(re.findall(r"(\w+)\[.*\] <=", block)) & arrays for block in text.split("  always ")]
        assert sum(map(len, blocks)) == len(set().union(*blocks)), path.name


def test_a_repeated_part_is_converted_once(default):
    assert len(list(default.glob("dojix_sram_bank*.v"))) == 1
    assert (default / "dojix_sram.v").read_text().count("dojix_sram_bank ") == 16


def test_the_top_gives_its_parameters_and_has_named_ports_in_order(default):
    text = (default / "dojix_convert.v").read_text()
    assert "//   lanes = 16\n" in text
    ports = re.findall(r"^  (?:input|output) .* (\w+)(?:,| =|$)", re.sub(" +//.*", "", text), re.MULTILINE)
    assert ports[:4] == ["clk", "rst", "i_valid", "i_ready"]
    assert ports.index("i_data") < ports.index("o_valid") < ports.index("o_data") < ports.index("o_overflow")


def test_the_bytes_are_the_same_on_every_run(default, tmp_path):
    """These two hold nearly every other block."""
    again = contents(emit(tmp_path, "d1_node", "tensix_core", hash_seed="2"))
    assert len(again) > 100
    assert again == {name: (default / name).read_bytes() for name in again}


@pytest.mark.soak
def test_every_blocks_bytes_are_the_same_on_every_run(default, tmp_path):
    assert contents(emit(tmp_path, *reversed(BLOCKS), hash_seed="2")) == contents(default)


def test_two_configurations_compile_together(default, tiny):
    assert all(path.name.startswith("small_") for path in tiny.glob("*.v"))
    lists = ["-F", "matmul.f", "-F", default / "matmul.f", "-F", default / "convert.f"]
    lint(tiny, "-Wno-MULTITOP", *lists)


def test_a_new_configuration_removes_its_own_old_modules_alone(dojix, tmp_path):
    dojix("verilog", "sram", "--preset", "tiny", "-o", "out")
    (tmp_path / "out/dojix_sram_mine.v").write_text("// mine")
    before = set(contents(tmp_path / "out"))
    dojix("verilog", "sram", "--preset", "tiny", "--set", "ports=8", "-o", "out")
    listed = set((tmp_path / "out/sram.f").read_text().split())
    assert (
        set(contents(tmp_path / "out"))
        == listed
        | {"sram.f", "sram.core", "sram.sdc", "sram.memories.yaml", "dojix.vlt", "dojix_sram_mine.v"}
        != before
    )


def test_a_failed_write_leaves_earlier_output_whole(dojix, tmp_path, monkeypatch):
    dojix("verilog", "convert", "--set", "lanes=1", "-o", "out")
    before, write_text = contents(tmp_path / "out"), Path.write_text

    def fill_the_disk(path, text, **options):
        if path.suffix == ".v":
            raise OSError(28, "No space left on device", str(path))
        return write_text(path, text, **options)

    monkeypatch.setattr(Path, "write_text", fill_the_disk)
    result = dojix("verilog", "convert", "--set", "lanes=2", "-o", "out")
    assert result.status == 1
    assert "No space left" in result.err
    assert contents(tmp_path / "out") == before


@pytest.mark.parametrize("word", ["wait", "table", "logic", "always_ff"])
def test_a_struct_port_or_a_wire_may_be_named_by_a_keyword(tmp_path, word):
    class Swap(wiring.Component):
        def __init__(self):
            super().__init__({"i": In(2), word: Out(data.StructLayout({"low": 1, "high": 1}))})

        def elaborate(self, platform):
            m = Module()
            wire = Signal(2, name=word)
            m.d.comb += wire.eq(~self.i)
            with m.If(wire.any()):
                m.d.comb += getattr(self, word).eq(wire[::-1])
            return m

    (tmp_path / "swap.v").write_text(emit_design(Swap(), "swap").top.text)
    VERILATOR.run("verilator", "--lint-only", "-Wno-lint", "swap.v", cwd=tmp_path)
