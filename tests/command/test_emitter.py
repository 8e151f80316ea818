"""The emitter's short cuts change nothing: the RTLIL is Amaranth's, and shared work gives the same text."""

import gc
import os
import pty
import re
import subprocess
import sys
import termios
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest
from amaranth import Cat, Module, Signal
from amaranth.back import rtlil
from amaranth.hdl import CombinationalCycle, DriverConflict, _nir
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from test_tidy import Nests, Sample

from dojix.hw.common.shared import shared
from dojix.sim.catalogue import BLOCKS, select
from dojix.sim.settings import resolve
from dojix.sim.verilog import emit as emitter
from dojix.sim.verilog import library, netlist
from dojix.sim.verilog.emit import RESET, Emitter, emit, emit_with_origins

COMMAND = Path(sys.executable).with_name("dojix")


def refuse(*_, **__):
    raise AssertionError("it fell back on Amaranth's slow way")


def assert_rtlil_is_amaranths(monkeypatch, build):
    def unaided(fragment, ports, name):
        return rtlil.convert_fragment(fragment, ports, name, emit_src=False)[0]

    def texts():
        parts = [library.Library().top(build())]
        for part in parts:
            parts += [child for child in part.uses if child not in parts]
        return [part.rtlil for part in parts]

    with monkeypatch.context() as patch:
        patch.setattr(netlist._rtlil, "convert_fragment", refuse)
        quick = texts()
    monkeypatch.setattr(library, "to_rtlil", unaided)
    assert quick == texts()


class Wires(wiring.Component):
    """Has the statements that `body` gives."""

    def __init__(self, body):
        self._body = body
        super().__init__({"i": In(4), "o": Out(4)})

    def elaborate(self, platform):
        m = Module()
        m.d.comb += self._body(m, self.i, self.o)
        return m


def carry_chain(m, i, o):
    return o.eq(Cat(i[0], o[:3]) ^ i)


def partly_driven(m, i, o):
    idle = Signal(4, init=0b1010)
    mixed = Signal(4, init=0b0110)
    m.d.sync += mixed[0].eq(i[0])
    return [mixed[3].eq(i[1]), o.eq(idle + mixed)]


@pytest.mark.parametrize(
    "build",
    [Sample, lambda: Nests(0), lambda: Wires(carry_chain), lambda: Wires(partly_driven)],
    ids=["memories", "operators", "feeds its own bits", "partly driven"],
)
def test_the_rtlil_is_amaranths_own(monkeypatch, build):
    assert_rtlil_is_amaranths(monkeypatch, build)


@pytest.mark.parametrize(
    ("name", "preset"),
    [("matmul_axi", "tiny"), *(pytest.param(name, None, marks=pytest.mark.soak) for name in BLOCKS)],
)
def test_a_blocks_rtlil_is_amaranths_own(monkeypatch, name, preset):
    block = BLOCKS[name]
    config = resolve([block], preset)[name] if preset else block.config()
    assert_rtlil_is_amaranths(monkeypatch, lambda: block.build(config))


def loop_of_wires(m, i, o):
    looped = Signal(4)
    return [looped.eq(o), o.eq(looped)]


def loop_of_gates(m, i, o):
    looped = Signal(4)
    return [looped.eq(o + i), o.eq(~looped)]


def two_drivers(m, i, o):
    m.submodules.inner = shared(inner := Wires(carry_chain))
    return [i.eq(inner.o), o.eq(i)]


@pytest.mark.parametrize(
    ("body", "error", "words"),
    [
        (loop_of_wires, CombinationalCycle, "signal looped bit"),
        (loop_of_gates, CombinationalCycle, "signal looped bit"),
        (two_drivers, DriverConflict, r"\(sig i\) has multiple drivers"),
    ],
)
def test_a_faulty_design_gets_amaranths_error_and_leaves_python_as_it_was(body, error, words):
    with pytest.raises(error, match=words):
        emit(Wires(body), "faulty")
    assert gc.isenabled()
    with pytest.raises(AssertionError):
        _nir.Value(["not a net"])


class Delay(wiring.Component):
    def __init__(self, shape, *, reset_less=False):
        self._reset_less = reset_less
        super().__init__({"i": In(shape), "o": Out(shape)})

    def elaborate(self, platform):
        m = Module()
        held = Signal(self.signature.members["i"].shape, reset_less=self._reset_less)
        m.d.sync += held.eq(self.i)
        m.d.comb += self.o.eq(held)
        return m


class Pair(wiring.Component):
    """Has an instance of a `Delay` of each shape."""

    def __init__(self, *shapes, reset_less=False):
        self._shapes = shapes
        self._reset_less = reset_less
        super().__init__({"i": In(8), "o": Out(8)})

    def elaborate(self, platform):
        m = Module()
        value = self.i
        for number, shape in enumerate(self._shapes):
            m.submodules[f"delay_{number}"] = shared(delay := Delay(shape, reset_less=self._reset_less))
            m.d.comb += delay.i.eq(value)
            value = delay.o
        m.d.comb += self.o.eq(value)
        return m


class Holder(wiring.Component):
    def __init__(self):
        super().__init__({"i": In(8), "o": Out(8)})

    def elaborate(self, platform):
        m = Module()
        m.submodules.first = shared(first := Delay(8))
        m.submodules.pair = shared(pair := Pair(4, 8))
        m.d.comb += [first.i.eq(self.i), pair.i.eq(first.o), self.o.eq(pair.o)]
        return m


def emitted_together(*builds):
    """Each design from one emitter, having checked that it is the same as from one of its own."""
    together = Emitter()
    designs = []
    for number, build in enumerate(builds):
        design, origins = together.emit_with_origins(build(), f"design{number}")
        alone, own_origins = emit_with_origins(build(), f"design{number}")
        assert list(design.modules.items()) == list(alone.modules.items())
        assert origins == own_origins
        designs.append(design)
    return designs


def test_a_part_takes_the_names_of_each_design_that_holds_it():
    pair, holder = emitted_together(lambda: Pair(4, 8), Holder)
    assert list(pair.top.children.values()) == ["design0_delay", "design0_delay_2"]
    assert list(holder.modules["design1_pair"].children.values()) == ["design1_delay_2", "design1_delay"]


def test_a_top_keeps_a_reset_that_the_same_part_loses_as_a_submodule():
    def top():
        return Delay(8, reset_less=True)

    first, parent, again = emitted_together(top, lambda: Pair(8, reset_less=True), top)
    assert RESET in first.top.ports
    assert RESET not in parent.modules["design1_delay"].ports
    assert RESET in again.top.ports


def test_parts_that_differ_only_in_their_ports_shapes_do_not_share_text():
    _, bytes_ = emitted_together(lambda: Pair(8), lambda: Pair(data.ArrayLayout(4, 2)))
    assert len(bytes_.modules) == 2


class Constant(wiring.Component):
    def __init__(self, value):
        self._value = Signal(4, init=value, name="value")
        super().__init__({"o": Out(4)})

    def elaborate(self, platform):
        m = Module()
        m.d.comb += self.o.eq(self._value)
        return m


def test_a_part_whose_repr_hides_a_difference_is_not_taken_from_another_design():
    three, five = emitted_together(lambda: Constant(3), lambda: Constant(5))
    assert "4'h3" in three.top.text
    assert "4'h5" in five.top.text


def test_what_two_blocks_hold_is_elaborated_and_tidied_once(monkeypatch):
    calls = Counter()

    def counted(function):
        def call(*arguments):
            calls[function.__name__] += 1
            return function(*arguments)

        return call

    monkeypatch.setattr(library, "to_rtlil", counted(library.to_rtlil))
    monkeypatch.setattr(emitter, "tidy", counted(emitter.tidy))
    together = Emitter()
    config = resolve(select(["mesh"]), "tiny")["mesh"]
    BLOCKS["router"].convert_with_origins(config.router, emitter=together)
    calls.clear()
    mesh, _ = BLOCKS["mesh"].convert_with_origins(config, emitter=together)
    assert len(mesh.modules) > 10
    assert calls == {"to_rtlil": 1, "tidy": 1}


def test_a_terminal_is_shown_the_time_left(tmp_path):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    command = [COMMAND, "verilog", "convert", "matmul", "--preset", "tiny"]
    shown = b""
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=terminal) as running:
        os.close(terminal)
        with suppress(OSError):  # How Linux says that the other end is closed.
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert running.returncode == 0
    assert re.search(rb"Converting +\d+%.* \d\d:\d\d left", shown)
    assert b"Converting convert" not in shown
