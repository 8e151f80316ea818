"""The measure of area and depth, and the limit on depth."""

import json

import pytest
from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from dojix.hw.common.shared import shared
from dojix.hw.config import PRESETS
from dojix.sim.catalogue import BLOCKS, select
from dojix.sim.engine.emit import emit
from dojix.sim.engine.synth import measure
from dojix.sim.settings import resolve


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
