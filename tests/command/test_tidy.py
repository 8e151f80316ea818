"""The emitted Verilog can be read, and is proved to equal Amaranth's RTLIL."""

import random
import re
from dataclasses import replace

import pytest
from amaranth import Cat, Module, Mux, Print, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from dojix.hw.common.shared import shared
from dojix.hw.common.sram.bank import Bank
from dojix.sim.catalogue import BLOCKS
from dojix.sim.tools.errors import ToolError
from dojix.sim.verilog import emit as emitter
from dojix.sim.verilog.emit import Design, emit, emit_with_origins
from dojix.sim.verilog.equivalence import unproved
from dojix.sim.verilog.initial_values import without_initial_values
from dojix.sim.verilog.memories import Memory as Listed
from dojix.sim.verilog.memories import memories

soak = pytest.mark.soak


class Sample(wiring.Component):
    """One of each thing that the emitter writes: gates, registers, arrays, a ROM and a macro."""

    def __init__(self):
        request = data.StructLayout({"tag": 2, "value": 4})
        inputs = {"a": In(4), "b": In(4), "go": In(1), "request": In(request)}
        super().__init__(
            {**inputs, **{name: Out(4) for name in ("mixed", "total", "word", "code", "stored")}}
        )

    def elaborate(self, platform):
        m = Module()
        m.d.comb += self.mixed.eq((self.a + self.b) ^ (self.a & ~self.b))
        held = Signal.like(self.request, init={"value": 9})
        with m.If(self.go):
            m.d.sync += held.eq(self.request)
        m.d.comb += self.total.eq(Mux(held.tag[0], held.value - self.b, ~(held.value - self.b)))
        m.submodules.rows = rows = Memory(shape=4, depth=4, init=[3])
        for value in (self.a, self.b):
            port = rows.write_port()
            m.d.comb += [port.addr.eq(value[2:]), port.data.eq(value), port.en.eq(value[0])]
        m.submodules.codes = codes = Memory(shape=4, depth=4, init=[7, 5, 2, 8])
        for array, output in ((rows, self.word), (codes, self.code)):
            port = array.read_port(domain="comb")
            m.d.comb += [port.addr.eq(held.tag), output.eq(port.data)]
        for name, output in (("low", self.stored[:2]), ("high", self.stored[2:])):
            m.submodules[name] = shared(bank := Bank(rows=16, width=2, mask_bits=2, purpose="log_ram"))
            m.d.comb += [bank.enable.eq(self.go), bank.write.eq(held.tag[1]), bank.row.eq(self.a)]
            m.d.comb += [bank.mask.eq(self.b[:2]), bank.write_data.eq(self.b[2:]), output.eq(bank.read_data)]
        return m


@pytest.fixture(scope="module")
def sample():
    return emit(Sample(), "sample")


def test_a_temporary_that_is_read_once_is_folded_and_another_is_named_for_what_it_feeds(sample):
    assert "  assign mixed = (a + b) ^ (a & ~b);\n" in sample.top.text
    assert "  assign total_difference = held_value - b;\n" in sample.top.text
    assert "  assign total = held_tag[0] ? total_difference : ~total_difference;\n" in sample.top.text


def test_two_write_ports_share_one_always_block(sample):
    writes = [len(re.findall(r"rows\[.*\] <=", block)) for block in sample.top.text.split("always")]
    assert [count for count in writes if count] == [2]


def test_without_initial_values_only_a_rom_keeps_its_contents(sample):
    text = without_initial_values(sample).top.text
    assert re.findall(r"(\w+)\[\d\] = 4'h", sample.top.text).count("rows") == 4
    assert re.findall(r"(\w+)\[\d\] = 4'h", text) == ["codes"] * 4
    assert "reg [5:0] held = 6'h24;" in sample.top.text
    assert "reg [5:0] held;" in text


def test_the_memories_are_listed_with_their_ports(sample):
    assert sorted(memories(sample)) == [
        Listed("sample", "codes", False, 1, 4, 4, "1R", 0, registered_read=False),
        Listed("sample", "rows", False, 1, 4, 4, "1R2W", 1, registered_read=False),
        Listed("sample_log_ram", "storage", True, 2, 16, 2, "1RW", 2, registered_read=True),
    ]


@pytest.mark.parametrize(
    "statement", [lambda a, o: o.eq(a // 3), lambda a, o: o.eq(a % 3), lambda a, _: Print(a)]
)
def test_what_the_emitter_cannot_write_is_refused(statement):
    class Odd(wiring.Component):
        def elaborate(self, platform):
            m = Module()
            m.d.sync += statement(self.a, self.o)
            return m

    with pytest.raises(ToolError, match="odd has something that Dojix does not emit"):
        emit(Odd({"a": In(signed(4)), "o": Out(4)}), "odd")


# The proof


def test_the_sample_is_proved():
    assert unproved(*emit_with_origins(Sample(), "sample")) == []


FAULTS = {
    "an operator": ("sample", "(a + b) ^", "(a - b) ^"),
    "a lost carry": ("sample", "(a + b) ^", "{1'b0, a[2:0] + b[2:0]} ^"),
    "an initial value": ("sample", "held = 6'h24", "held = 6'h25"),
    "a reset value": ("sample", "held <= 6'h24", "held <= 6'h25"),
    "an enable": ("sample", "if (go)", "if (~go)"),
    "the clock's edge": ("sample", "posedge clk", "negedge clk"),
    "a RAM's first contents": ("sample", "rows[0] = 4'h3", "rows[0] = 4'h2"),
    "a ROM's contents": ("sample", "codes[3] = 4'h8", "codes[3] = 4'h9"),
    "a write's address": ("sample", "rows[b[3:2]] <=", "rows[b[2:1]] <="),
    "an instance's input": ("sample", ".row(a)", ".row(b)"),
    "a macro's mask": ("sample_log_ram", "write_port_en[1]", "write_port_en[0]"),
    "a macro's read address": ("sample_log_ram", "<= storage[row]", "<= storage[~row]"),
    "a macro's write address": ("sample_log_ram", "storage[row][1] <=", "storage[~row][1] <="),
    "a macro's size": ("sample_log_ram", "storage [15:0]", "storage [14:0]"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_the_verilog_fails_the_proof(fault):
    name, old, new = FAULTS[fault]
    design, origins = emit_with_origins(Sample(), "sample")
    module = design.modules[name]
    assert old in module.text
    faulty = Design({**design.modules, name: replace(module, text=module.text.replace(old, new))})
    assert unproved(faulty, origins) == [name]


class Nests(wiring.Component):
    """Random nests of every operator, signed and not, in which a fold could change a width or a sign."""

    def __init__(self, seed):
        self._random = pick = random.Random(seed)
        shapes = [1, 1, 2, 3, 5, signed(1), signed(2), signed(4)]
        inputs = {f"i{n}": In(shape) for n, shape in enumerate(shapes)}
        self._inputs = list(inputs)
        self._outputs = {f"o{n}": Out(pick.randint(1, 12)) for n in range(60)}
        super().__init__(inputs | self._outputs)

    def elaborate(self, platform):
        m = Module()
        for name in self._outputs:
            domain = m.d[self._random.choice(["comb", "sync"])]
            domain += getattr(self, name).eq(self.nest(3))
            with m.If(self.nest(2).as_unsigned()):
                domain += getattr(self, name).eq(self.nest(2))
        return m

    def nest(self, depth):
        pick = self._random
        if not depth:
            return getattr(self, pick.choice(self._inputs))
        a, b, c = (self.nest(pick.randrange(depth)) for _ in range(3))
        amount = c.as_unsigned()[:2]
        choices = [a + b, a - b, a * b, -a, abs(a), ~a, a & b, a | b, a ^ b, a + 3, a & -2]
        choices += [a == b, a != b, a < b, a <= b, a > b, a >= b, a < 0, a.any(), a.all(), a.xor(), ~a.any()]
        choices += [
            a << amount,
            a >> amount,
            a.bit_select(amount, 2),
            Mux(c, a, b),
            Cat(a, b),
            a.replicate(2),
        ]
        choices += [self.i4 // self.i3, self.i4 % self.i3]
        value = pick.choice(choices)
        low = pick.randrange(len(value))
        return pick.choice(
            [value, value, value.as_signed(), value.as_unsigned(), value[low:], value[: low + 1]]
        )


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=soak) for seed in range(1, 30))])
def test_random_expressions_are_proved(seed):
    assert unproved(*emit_with_origins(Nests(seed), "nests")) == []


def test_a_signed_select_that_is_only_partly_read_keeps_its_sign_bits():
    class Select(wiring.Component):
        def elaborate(self, platform):
            m = Module()
            m.d.comb += self.o.eq(self.a.bit_select(self.n, 4)[0])
            return m

    design, origins = emit_with_origins(Select({"a": In(signed(2)), "n": In(2), "o": Out(1)}), "select")
    assert unproved(design, origins) == []
    assert "wire [3:0] o_shifted;" in design.top.text
    narrowed = replace(design.top, text=design.top.text.replace("wire [3:0] o_", "wire [1:0] o_"))
    assert unproved(Design({"select": narrowed}), origins) == ["select"]


SMALL_BLOCKS = ("convert", "tensix_pack")


@pytest.mark.parametrize(
    ("block", "preset"),
    [
        *((block, "tiny") for block in SMALL_BLOCKS),
        *(pytest.param(block, "tiny", marks=soak) for block in BLOCKS if block not in SMALL_BLOCKS),
        *(pytest.param(block, "default", marks=soak) for block in BLOCKS),
    ],
)
def test_a_block_is_proved(dojix, block, preset):
    result = dojix("verilog", block, "--preset", preset, "--prove")
    assert result.status == 0, result.err
    assert result.out.endswith(" files, proved equal to their RTLIL\n")


def test_nothing_is_written_if_a_proof_fails(dojix, monkeypatch, tmp_path):
    tidy = emitter.tidy

    def careless(*arguments):
        text, names = tidy(*arguments)
        return text.replace("assign o_data = ", "assign o_data = 1 ^ "), names

    monkeypatch.setattr(emitter, "tidy", careless)
    result = dojix("verilog", "convert", "--preset", "tiny", "--prove")
    assert result.status == 1
    assert "could not prove that dojix_convert equals its RTLIL" in result.err
    assert not list(tmp_path.iterdir())
