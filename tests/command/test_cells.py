"""`dojix synth --liberty`, on a toy library whose areas and delays can be added up by hand."""

import gzip
import json
import re
from importlib import import_module
from pathlib import Path

import pytest
import toy_library as toy
from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from dojix.hw.common.shared import Macro, shared
from dojix.hw.common.sram.bank import Bank
from dojix.hw.common.sram.two_port import TwoPortRam
from dojix.sim.catalogue import BLOCKS
from dojix.sim.synthesis import and_graph
from dojix.sim.synthesis.cells import front_end, library
from dojix.sim.synthesis.cells.mapping import port_names
from dojix.sim.synthesis.cells.measure import map_design, measure
from dojix.sim.tools.toolchain import ICARUS
from dojix.sim.verilog.emit import emit

ROUTER = ("router", "--set", "data_bytes=1", "header_bits=1", "classes=1", "slots=1", "read_ports=1")


@pytest.fixture
def read(tmp_path):
    def read(**options):
        (tmp_path / "toy.lib").write_text(toy.liberty(**options))
        return library.read([tmp_path / "toy.lib"])

    return read


@pytest.fixture
def apart(monkeypatch):
    """Ungroups nothing, as if every module were large."""
    monkeypatch.setattr(front_end, "MOST_UNGROUPED", -1)


class Parity(wiring.Component):
    """XORs each bit with its neighbour, with a register ahead, behind, both or neither."""

    def __init__(self, ahead, behind):
        self._ahead, self._behind = ahead, behind
        super().__init__({"i": In(4), "o": Out(4)})

    def elaborate(self, platform):
        m = Module()
        held = Signal(4, reset_less=True)
        result = Signal(4, reset_less=True)
        m.d["sync" if self._ahead else "comb"] += held.eq(self.i)
        m.d["sync" if self._behind else "comb"] += result.eq(held ^ held.rotate_left(1))
        m.d.comb += self.o.eq(result)
        return m


class Chain(wiring.Component):
    def __init__(self, middle):
        self._parts = [
            Parity(True, False),
            *(Parity(False, False) for _ in range(middle)),
            Parity(False, True),
        ]
        super().__init__({"i": In(4), "o": Out(4)})

    def elaborate(self, platform):
        m = Module()
        value = self.i
        for number, part in enumerate(self._parts):
            m.submodules[f"stage_{number}"] = shared(part)
            m.d.comb += part.i.eq(value)
            value = part.o
        m.d.comb += self.o.eq(value)
        return m


@pytest.mark.parametrize("time_unit", ["1ps", "1ns"])
@pytest.mark.usefixtures("apart")
def test_a_path_through_five_modules_is_timed_and_each_instance_counted(read, time_unit):
    report = measure(emit(Chain(3), "chain"), read(time_unit=time_unit))
    assert report.area_um2 == 5 * 4 * toy.GATES["XOR"][0] + 8 * toy.FLIP_FLOP_AREA
    assert report.fmax_mhz == pytest.approx(1e6 / (toy.CLOCK_TO_Q_PS + 5 * toy.GATE_PS + toy.SETUP_PS))
    assert re.fullmatch(r"stage_0\.held\[\d\] → stage_4\.(o|result)\[\d\]", str(report.paths[0]))
    assert sorted(share.instances for share in report.shares) == [1, 1, 1, 3]


class Register(wiring.Component):
    """It loads when `load` has odd parity, which takes six gates to tell."""

    def __init__(self, width):
        super().__init__({"load": In(64), "i": In(width), "o": Out(width)})

    def elaborate(self, platform):
        m = Module()
        held = Signal.like(self.i, reset_less=True)
        with m.If(self.load.xor()):
            m.d.sync += held.eq(self.i)
        m.d.comb += self.o.eq(held)
        return m


def test_a_register_with_an_enable_gets_a_clock_gate_whose_enable_is_timed(read):
    design = emit(Register(32), "register")
    report = measure(design, read())
    (share,) = report.shares
    assert share.registers_um2 == 32 * toy.FLIP_FLOP_AREA + toy.CLOCK_GATE_AREA
    assert re.fullmatch(r"load\[\d+\] → (held|o)\[\d+\] \(enable\)", str(report.paths[0]))
    assert report.paths[0].picoseconds == pytest.approx(6 * toy.GATE_PS + toy.SETUP_PS)
    assert measure(design, read(without=["ICG"])).area_um2 > report.area_um2 + 32 * 4


class Accumulator(wiring.Component):
    """Its longest path starts and ends behind one clock gate."""

    def __init__(self):
        super().__init__({"load": In(1), "o": Out(64)})

    def elaborate(self, platform):
        m = Module()
        held = Signal(64, reset_less=True)
        with m.If(self.load):
            m.d.sync += held.eq(Cat(held.xor(), held))
        m.d.comb += self.o.eq(held)
        return m


def test_a_path_behind_a_clock_gate_gets_no_credit_for_the_gates_delay(read):
    report = measure(emit(Accumulator(), "accumulator"), read())
    assert report.paths[0].picoseconds >= toy.CLOCK_TO_Q_PS + 6 * toy.GATE_PS + toy.SETUP_PS


class Table(wiring.Component):
    def __init__(self, rows):
        self._rows = rows
        super().__init__({"write": In(1), "row": In(range(rows)), "i": In(8), "o": Out(1)})

    def elaborate(self, platform):
        m = Module()
        m.submodules.bank = shared(bank := Bank(rows=self._rows, width=8, mask_bits=1, purpose="table"))
        m.d.comb += [bank.enable.eq(1), bank.mask.eq(1), bank.write.eq(self.write)]
        m.d.comb += [bank.row.eq(self.row), bank.write_data.eq(self.i)]
        m.d.sync += self.o.eq(bank.read_data.xor())
        return m


def test_only_a_ram_of_64_rows_is_a_black_box_and_its_pins_are_timed(read):
    large, small = (emit(Table(rows), "lookup") for rows in (64, 63))
    report = measure(large, read())
    assert report.memory_bits == and_graph.measure(large).memory_bits == 64 * 8
    assert sum(share.registers_um2 for share in report.shares) == toy.FLIP_FLOP_AREA
    assert re.fullmatch(r"bank\.read_data\[\d\] → o", str(report.paths[0]))
    report = measure(small, read())
    assert report.memory_bits == and_graph.measure(small).memory_bits == 0
    assert report.area_um2 > 63 * 8 * toy.FLIP_FLOP_AREA
    assert and_graph.measure(small).flip_flops > 63 * 8


def test_the_only_macros_are_the_two_plain_rams():
    for block in BLOCKS.values():
        import_module(f"dojix.hw.{block.component.split(':')[0]}")
    assert {kind for kind in Macro.__subclasses__() if kind.__module__.startswith("dojix.")} == {
        Bank,
        TwoPortRam,
    }


class Mixer(wiring.Component):
    def __init__(self):
        super().__init__({"load": In(1), "i": In(8), "o": Out(8), "copy": Out(8), "one": Out(1)})

    def elaborate(self, platform):
        m = Module()
        total = Signal(8, init=0x5A)
        with m.If(self.load):
            m.d.sync += total.eq(total + self.i)
        m.d.comb += [self.o.eq(total ^ self.i), self.copy.eq(self.i), self.one.eq(1)]
        return m


class Mixers(wiring.Component):
    """Has what a netlist can get wrong: clock gates, resets, constants, wires, and nets of many sinks."""

    def __init__(self):
        super().__init__({"load": In(2), "i": In(8), "o": Out(8), "copy": Out(8), "constants": Out(2)})

    def elaborate(self, platform):
        m = Module()
        value = self.i
        for number in range(12):
            m.submodules[f"mixer_{number}"] = shared(mixer := Mixer())
            m.d.comb += [mixer.load.eq(self.load.all() if number else 1), mixer.i.eq(value)]
            value = mixer.o if number % 3 else mixer.copy ^ mixer.o.rotate_left(1)
        m.d.sync += self.o.eq(value)
        m.d.comb += [self.copy.eq(self.i), self.constants.eq(mixer.one)]
        return m


@pytest.mark.parametrize("most_ungrouped", [-1, front_end.MOST_UNGROUPED])
def test_the_netlist_that_is_measured_does_what_the_verilog_does(read, tmp_path, monkeypatch, most_ungrouped):
    monkeypatch.setattr(front_end, "MOST_UNGROUPED", most_ungrouped)
    mapped = map_design(emit(Mixers(), "cells"), read())
    assert len(mapped.modules) == (2 if most_ungrouped < 0 else 1)
    netlist = mapped.netlists["cells"]
    pins = [
        f".{short}({'got_' * (port in netlist.outputs)}{port})" for port, short in port_names(netlist).items()
    ]
    bench = f"""
    module bench;
      reg clk = 0, rst = 1; reg [1:0] load; reg [7:0] i; integer n, same = 0;
      wire [7:0] o, got_o, copy, got_copy; wire [1:0] constants, got_constants;
      source source(.*);
      cells cells({", ".join(pins)});
      initial begin
        for (n = 0; n < 300; n = n + 1) begin
          rst = n % 100 == 0; load = $random; i = $random;
          #1 clk = 1; #1 clk = 0; #1;
          same = same + ({{o, copy, constants}} == {{got_o, got_copy, got_constants}});
        end
        $display("same %0d", same);
      end
    endmodule"""
    source = "".join(emit(Mixers(), "source").files.values())
    (tmp_path / "all.v").write_text(toy.VERILOG + mapped.verilog + source + bench)
    ICARUS.run("iverilog", "-g2012", "-o", "bench", "all.v", cwd=tmp_path)
    assert "same 300" in ICARUS.run("vvp", "bench", cwd=tmp_path)


def test_the_command_gives_figures_a_table_and_a_picture(dojix):
    Path("toy.lib").write_text(toy.liberty())
    result = dojix("synth", *ROUTER, "--liberty", "toy.lib", "--json", "--record", "figures.json")
    report = json.loads(result.out)["router"]
    assert report["area_um2"] == sum(module["area_um2"] for module in report["modules"]) > 0
    assert report["fmax_mhz"] == pytest.approx(1e6 / report["paths"][0]["period_ps"], abs=0.1)
    assert report["worst_path"] == report["paths"][0]["path"]
    (recorded,) = json.loads(Path("figures.json").read_text())["cells"].values()
    assert recorded == {key: report[key] for key in ("area_um2", "memory_bits", "fmax_mhz", "worst_path")}
    assert Path("build/synth/router.png").read_bytes().startswith(b"\x89PNG")
    printed = dojix("synth", *ROUTER, "--liberty", "toy.lib").out
    assert all(text in printed for text in ("instances", "period_ps", "fmax_mhz", report["worst_path"]))


def test_a_library_may_be_several_files_as_people_save_them(read, tmp_path):
    first, second = tmp_path / "my gates {1}.lib", tmp_path / "$flops.lib.gz"
    first.write_text(toy.liberty(without=["DFF", "ICG", "XOR"]), encoding="utf-8-sig", newline="\r\n")
    second.write_bytes(gzip.compress(toy.liberty(without=toy.GATES.keys() - {"XOR"}, name="rest").encode()))
    design = emit(Register(32), "register")
    assert measure(design, library.read([first, second, first])) == measure(design, read())


def test_cells_can_be_left_out(read, tmp_path):
    design = emit(Register(32), "register")
    lacking = measure(design, read(without=["XOR", "ICG"]))
    assert measure(design, read()).area_um2 != lacking.area_um2
    assert measure(design, library.read([tmp_path / "toy.lib"], ["X*", "ICG"])) == lacking


@pytest.mark.parametrize(
    ("content", "more", "message"),
    [
        (None, [], "there is no Liberty file a.lib"),
        (b"", [], "a.lib is not a Liberty file"),
        (b"module a; endmodule", [], "a.lib is not a Liberty file"),
        (gzip.compress(toy.liberty().encode(), mtime=0)[:200], [], "cannot read a.lib"),
        (toy.liberty().encode()[:2000], [], "cannot read a.lib as Liberty"),
        (toy.liberty(without=["DFF"]).encode(), [], "no D flip-flop"),
        (toy.liberty(without=toy.GATES).encode(), [], "no buffer"),
        (toy.liberty(without=["INV"]).encode(), [], "no inverter"),
        (toy.liberty(time_unit="1ns").encode(), ["toy.lib"], "one corner only"),
        (toy.liberty().encode(), ["mesh"], "name blocks before --liberty"),
        (toy.liberty().encode(), ["--dont-use", "SDF*"], "'SDF*' matches no cell"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_library_is_refused_with_the_cause(dojix, content, more, message):
    Path("toy.lib").write_text(toy.liberty())
    if content is not None:
        Path("a.lib").write_bytes(content)
    result = dojix("synth", *ROUTER, "--liberty", "a.lib", *more)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


def test_without_opensta_it_says_how_to_get_it(dojix, monkeypatch):
    Path("toy.lib").write_text(toy.liberty())
    monkeypatch.setenv("PATH", str(Path.cwd()))
    result = dojix("synth", *ROUTER, "--liberty", "toy.lib")
    assert result.status == 1
    assert "apt install opensta" in result.err
