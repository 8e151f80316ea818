"""The measures of area and depth, in gates and on an FPGA, and the limit on depth."""

import json
import re
from dataclasses import replace

import pytest
from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from dojix.hw.common.shared import shared
from dojix.hw.common.sram.bank import Bank
from dojix.hw.config import PRESETS
from dojix.sim.catalogue import BLOCKS, select
from dojix.sim.settings import resolve
from dojix.sim.synthesis import ecp5
from dojix.sim.synthesis.and_graph import measure
from dojix.sim.tools.errors import ToolError
from dojix.sim.verilog.emit import Design, emit


class Square(wiring.Component):
    """Squares its input, with a register ahead of the multiplier, behind it, both or neither."""

    def __init__(self, ahead, behind):
        self._ahead, self._behind = ahead, behind
        super().__init__({"i": In(8), "o": Out(8)})

    def elaborate(self, platform):
        m = Module()
        held = Signal(8)
        m.d["sync" if self._ahead else "comb"] += held.eq(self.i)
        m.d["sync" if self._behind else "comb"] += self.o.eq((held * held)[4:12])
        return m


class Chain(wiring.Component):
    def __init__(self, registers, place):
        self._parts, self._place = [Square(*pair) for pair in registers], place
        super().__init__({"i": In(8), "o": Out(8)})

    def elaborate(self, platform):
        m = Module()
        value = self.i
        for part in self._parts:
            m.submodules += self._place(part)
            m.d.comb += part.i.eq(value)
            value = part.o
        m.d.comb += self.o.eq(value)
        return m


@pytest.mark.parametrize("registers", [[(True, True)] * 3, [(True, False), (False, False), (False, True)]])
def test_module_by_module_agrees_with_the_flattened_design(registers):
    apart = measure(emit(Chain(registers, shared), "chain"))
    flat = measure(emit(Chain(registers, lambda part: part), "chain"))
    assert apart.flip_flops == flat.flip_flops == 8 * sum(map(sum, registers))
    assert apart.and_nodes == pytest.approx(flat.and_nodes, rel=0.1)
    assert apart.levels == pytest.approx(flat.levels, abs=1)


class Lookup(wiring.Component):
    """Squares what it reads from a bank, and counts beside it."""

    def __init__(self):
        super().__init__({"write": In(1), "row": In(6), "i": In(8), "square": Out(8), "count": Out(2)})

    def elaborate(self, platform):
        m = Module()
        m.submodules.bank = shared(bank := Bank(rows=64, width=8, mask_bits=1))
        word = Signal(8)
        m.d.comb += [bank.enable.eq(1), bank.mask.eq(1), bank.write.eq(self.write)]
        m.d.comb += [bank.row.eq(self.row), bank.write_data.eq(self.i)]
        m.d.sync += [word.eq(bank.read_data), self.square.eq((word * word)[4:12])]
        m.d.sync += self.count.eq(self.count + 1)
        return m


def test_the_worst_path_is_named_by_its_ends():
    report = measure(emit(Lookup(), "lookup"))
    assert re.fullmatch(r"\w*lookup: word\[\d\] → square\[\d\]", report.worst_path)
    assert (report.flip_flops, report.memory_bits) == (18, 512)


def test_a_latch_is_refused():
    top = emit(Square(True, True), "square").top
    latch = "(* keep *) reg kept;\n  always @* if (i[0]) kept = i[1];\nendmodule"
    with pytest.raises(ToolError, match="DLATCH"):
        measure(Design({top.name: replace(top, text=top.text.replace("endmodule", latch))}))


def test_on_an_fpga_even_a_small_bank_is_block_ram():
    report = ecp5.measure(emit(Lookup(), "lookup"))
    assert (report.block_rams, report.multipliers, report.flip_flops) == (1, 1, 18)
    assert 0 < report.luts < 50
    assert report.fmax_mhz > ecp5.TARGET_MHZ


class Squares(wiring.Component):
    """A chain of multipliers, each of which takes one of an ECP5's."""

    def __init__(self, count):
        self._count = count
        super().__init__({"i": In(16), "o": Out(16)})

    def elaborate(self, platform):
        m = Module()
        value = self.i
        for number in range(self._count):
            square = Signal(16, name=f"square_{number}", reset_less=True)
            m.d.sync += square.eq(value * value)
            value = square
        m.d.comb += self.o.eq(value)
        return m


def test_a_design_that_is_too_large_for_the_fpga_is_told_what_it_lacks():
    report = ecp5.measure(emit(Squares(157), "squares"))
    assert (report.fmax_mhz, report.worst_path) == (None, "does not fit: 157 multipliers of 156")


def depth_cases():
    """Each distinct configuration of the presets. Most take minutes, and so are left to the soak."""
    for block in BLOCKS:
        distinct = {resolve(select([block]), preset)[block]: preset for preset in PRESETS}
        for preset in distinct.values():
            quick = preset == "tiny" and block in ("convert", "matmul", "router", "circular_buffer")
            yield pytest.param(block, preset, marks=() if quick else pytest.mark.soak)


@pytest.mark.parametrize(("block", "preset"), list(depth_cases()))
def test_no_block_is_deeper_than_48_levels(dojix, block, preset):
    report = json.loads(dojix("synth", block, "--preset", preset, "--json").out)[block]
    assert report["and_nodes"] > 0
    assert 0 < report["levels"] <= 48
