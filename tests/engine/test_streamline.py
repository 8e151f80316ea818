"""A streamlined design does just what its Verilog does, in every cycle."""

import random
from functools import reduce
from operator import xor

import pytest
from amaranth import Array, Cat, ClockDomain, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator
from lockstep import Lockstep

from dojix.hw.common.shared import shared
from dojix.sim.catalogue import BLOCKS, select
from dojix.sim.engine.native import compiler
from dojix.sim.engine.native.instance import StreamlinedInstance, instance_of
from dojix.sim.engine.streamline import streamline
from dojix.sim.engine.streamline.flatten import Netlist
from dojix.sim.settings import resolve
from dojix.sim.verilog.emit import emit

WIDTHS = (1, 1, 1, 3, 7, 32, 33, 63, 64, 65, 128, 150)
CYCLES = 300
EAGER = {
    "isolation._LEAST_WORK": 0,
    "isolation._WORK_A_CONDITION": 0,
    "partition._MAJOR_WORK": 4,
    "partition._MOST_WORK": 20,
    "partition._SMALL_CONE": 4,
    "schedule.MIN_SKIPPED_WORK": 1,
}


class Tangle(wiring.Component):
    """Random logic, registers and a memory, with every operator, at widths around a word's."""

    def __init__(self, seed, depth, *, is_lane=False):
        self._seed, self._depth, self._is_lane = seed, depth, is_lane
        inputs = {f"i{n}": In(width) for n, width in enumerate(WIDTHS)}
        super().__init__({**inputs, **{f"o{n}": Out(width) for n, width in enumerate(WIDTHS)}})

    def elaborate(self, platform):
        m = Module()
        self.random = pick = random.Random(self._seed)
        registers = [
            Signal(width, init=pick.getrandbits(width), reset_less=pick.random() < 0.5)
            for width in WIDTHS * 2
        ]
        self.registers, self.checks = registers, [0] * len(WIDTHS)
        self.pool = [*registers, *(getattr(self, f"i{n}") for n in range(len(WIDTHS)))]
        for _ in range(20 if self._is_lane else 60):
            signal = Signal(pick.choice(WIDTHS))
            self.drive(m, "comb", signal)
            self.pool.append(signal)
        if not self._is_lane:
            self.add_memory(m, "memory", width=96, granularity=24, depth=4)
            self.add_memory(m, "bytes", width=8 * 77, granularity=8, depth=2)
            self.add_memory(m, "narrow", width=24, granularity=8, depth=8)
        if self._depth == 1:
            self.add_lanes(m)
        if self._depth:
            m.submodules.child = shared(child := Tangle(self._seed + 1, self._depth - 1))
            m.d.comb += [getattr(child, f"i{n}").eq(self.operation()) for n in range(len(WIDTHS))]
            self.pool += [getattr(child, f"o{n}") for n in range(len(WIDTHS))]
        for register in registers:
            self.drive(m, "sync", register)
        for n in range(len(WIDTHS)):
            m.d.comb += getattr(self, f"o{n}").eq(
                registers[n] ^ registers[n + len(WIDTHS)] ^ self.pool[-1 - n] ^ self.checks[n]
            )
        return m

    def add_lanes(self, m):
        """Each input is the same in every lane, or a slice of one value, or one of a few, or anything."""
        lanes = [Tangle(self._seed + 2, 0, is_lane=True) for _ in range(self.random.choice([8, 11, 16]))]
        for number, lane in enumerate(lanes):
            m.submodules[f"lane_{number}"] = shared(lane)
        for n, width in enumerate(WIDTHS):
            array = Signal(len(lanes) * 64 + 200)
            m.d.sync += array.eq(Cat(self.operation(), array))
            step, few = self.random.choice([8, 32, 64]), [self.any(), self.any()]
            values = self.random.choice([
                [self.any()] * len(lanes),
                [array[3 * (n % 2) + step * number :][:width] for number in range(len(lanes))],
                [self.random.choice(few) for _ in lanes],
                [self.any() for _ in lanes],
            ])  # fmt: skip
            m.d.comb += [getattr(lane, f"i{n}").eq(value) for lane, value in zip(lanes, values, strict=True)]
        for n in range(len(WIDTHS)):
            outputs = [getattr(lane, f"o{n}") for lane in lanes]
            self.checks[n] = reduce(xor, outputs[1:], Cat(outputs))

    def add_memory(self, m, name, *, width, granularity, depth):
        m.submodules[name] = memory = Memory(shape=width, depth=depth, init=[1 << width - 1, 5])
        writer = memory.write_port(granularity=granularity)
        m.d.comb += [writer.addr.eq(self.any()), writer.data.eq(self.operation()), writer.en.eq(self.any())]
        readers = [
            memory.read_port(),
            memory.read_port(transparent_for=[writer]),
            memory.read_port(domain="comb"),
        ]
        m.d.comb += [reader.addr.eq(self.any()) for reader in readers]
        m.d.comb += [reader.en.eq(self.bit()) for reader in readers[:2]]
        for reader in readers:
            reader.data._reset_less = True  # Amaranth's simulator would reset it, and its Verilog does not.
        self.pool += [reader.data for reader in readers]

    def any(self):
        value = self.random.choice(self.pool)
        return value[self.random.randrange(len(value)) :] if self.random.random() < 0.3 else value

    def bit(self):
        a, b = self.any()[0], self.any()[0]
        return self.random.choice([a, ~a, a & b, a | b])

    def operation(self):
        a, b, c = self.any(), self.any(), self.any()
        if self.random.random() < 0.25:
            a, b = a.as_signed(), b.as_signed()
        amount, number = c[: self.random.randint(1, 8)], self.random.getrandbits(len(a))
        choices = [
            a + b,
            a - b,
            a * b,
            -a,
            ~a,
            a & b,
            a | b,
            a ^ b,
            a & number,
            a + number,
            a << amount,
            a >> amount,
        ]
        choices += [Cat(a == b, a != b, a < b, a <= b, a > b, a >= b, a.any(), a.all(), a.xor()), Cat(a, b)]
        choices += [
            Mux(self.bit(), a + c, b),
            Mux(self.bit(), c, 0) | Mux(self.bit(), b, 0),
            c.word_select(amount, 8),
            Array(self.random.choices(self.registers, k=7))[c[:3]],
            Array(self.random.choices([r for r in self.registers if len(r) == 32] + [0], k=4))[c[:2]],
            Array(self.random.getrandbits(20) for _ in range(8))[c[:3]],
        ]
        return self.random.choice(choices)

    def drive(self, m, domain, signal, depth=2):
        match self.random.randrange(5) if depth else 0:
            case 0:
                low = self.random.choice([0, 0, self.random.randrange(len(signal))])
                m.d[domain] += signal[low:].eq(self.operation())
            case 1:
                self.drive(m, domain, signal, 0)
                self.drive(m, domain, signal, depth - 1)
            case 2:
                with m.If(self.bit()):
                    self.drive(m, domain, signal, depth - 1)
            case 3:
                for branch in (m.If(self.bit()), m.Elif(self.bit()), m.Else()):
                    with branch:
                        self.drive(m, domain, signal, depth - 1)
            case _:
                with m.Switch(Cat(self.bit(), self.bit(), self.bit())):
                    for patterns in ((0, 5), ("1-0",), ("--1",)):
                        with m.Case(*patterns):
                            self.drive(m, domain, signal, depth - 1)


def stimulus(seed):
    pick = random.Random(seed)

    def value(width):
        return pick.choice([0, -1, 1 << pick.randrange(width), *[pick.getrandbits(width)] * 4]) % (1 << width)

    # In most cycles most inputs hold, so that logic is skipped.
    shares = [pick.choice([0, 0.1, 0.1, 1]) for _ in range(CYCLES)]
    inputs = [{f"i{n}": value(w) for n, w in enumerate(WIDTHS) if pick.random() < share} for share in shares]
    return [({"rst": int(cycle % 100 == 0), **each}) for cycle, each in enumerate(inputs)]


def in_amaranth(tangle, inputs):
    m, seen = Module(), []
    m.domains.sync = domain = ClockDomain()
    m.submodules.tangle = tangle

    async def bench(context):
        for values in inputs:
            for name, value in values.items():
                context.set(domain.rst if name == "rst" else getattr(tangle, name), value)
            await context.tick()
            seen.append([context.get(getattr(tangle, f"o{n}")) for n in range(len(WIDTHS))])

    simulator = Simulator(m)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    return seen


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(10, 50, 10))]
)
def test_random_logic_runs_as_in_amaranths_simulator_and_in_verilator(seed, monkeypatch):
    depth = 2 if seed else 1
    design, inputs = emit(Tangle(seed, depth), "tangle"), stimulus(seed)
    assert any(node.lanes for node in Netlist(design).next), "the lanes did not become vectors"
    expected = in_amaranth(Tangle(seed, depth), inputs)
    lockstep = Lockstep(design)
    # So small a design has little that is worth skipping, unless everything is.
    for constant, value in EAGER.items():
        monkeypatch.setattr(f"dojix.sim.engine.streamline.{constant}", value)
    for copy in (lockstep, StreamlinedInstance(design, streamline(design))):
        for cycle, values in enumerate(inputs):
            for name, value in values.items():
                copy.set(name, value)
            copy.tick(copy.handle, cycle)
            assert [copy.get(f"o{n}") for n in range(len(WIDTHS))] == expected[cycle], f"in cycle {cycle}"
        copy.destroy()
    assert not lockstep.differences


class SharedWords(wiring.Component):
    """Two words are put together for adders that are seldom used, and for multiplexers that always are."""

    def __init__(self):
        super().__init__({"a": In(128), "adds": In(2), "sums": Out(64).array(2), "words": Out(64).array(4)})

    def elaborate(self, platform):
        m = Module()
        x, y = self.a[::2], self.a[1::2]
        for total, adds, value in zip(self.sums, self.adds, (x + y, x - y), strict=True):
            with m.If(adds):
                m.d.sync += total.eq(value)
        for number, word in enumerate(self.words):
            m.d.sync += word.eq(Mux(self.a[number], (x, y)[number % 2], -1))
        return m


def test_a_value_that_is_isolated_for_some_users_is_not_given_to_others():
    copy = instance_of(emit(SharedWords(), "shared_words"), traced=False)
    copy.set("a", 0xF)
    copy.tick(copy.handle, 0)
    assert [copy.get(f"words_{number}") for number in range(4)] == [3] * 4


class Nested(wiring.Component):
    """Each pair of conditions doubles the paths through the register's multiplexers."""

    def __init__(self):
        super().__init__({"a": In(40), "b": In(40), "o": Out(8)})

    def elaborate(self, platform):
        m = Module()
        for number in range(40):
            with m.If(self.a[number]), m.If(self.b[number]):
                m.d.sync += self.o.eq(number)
        return m


def test_an_enable_is_found_among_multiplexers_that_share_their_arms():
    copy = instance_of(emit(Nested(), "nested"), traced=False)
    for a, b, held in ((1 << 33 | 1 << 7, 1 << 7, 7), (1 << 20, 1 << 21, 7), (1 << 39, 1 << 39, 39)):
        copy.set("a", a)
        copy.set("b", b)
        copy.tick(copy.handle, 0)
        assert copy.get("o") == held


class Adder(wiring.Component):
    def __init__(self):
        super().__init__({"a": In(4), "b": In(4), "carry": In(1), "total": Out(5)})

    def elaborate(self, platform):
        m = Module()
        m.d.comb += self.total.eq(self.a + self.b + self.carry)
        return m


class Ripple(wiring.Component):
    """Its adders would be lanes, but that each needs the carry of the one before."""

    def __init__(self):
        super().__init__({"a": In(32), "b": In(32), "o": Out(32)})

    def elaborate(self, platform):
        m, carry = Module(), 0
        for digit in range(8):
            m.submodules[f"adder_{digit}"] = shared(adder := Adder())
            m.d.comb += [adder.a.eq(self.a.word_select(digit, 4)), adder.b.eq(self.b.word_select(digit, 4))]
            m.d.comb += adder.carry.eq(carry)
            m.d.sync += self.o.word_select(digit, 4).eq(adder.total)
            carry = adder.total[4]
        return m


def test_instances_that_feed_each_other_are_kept_apart():
    design = emit(Ripple(), "ripple")
    assert Netlist(design).kept_apart == {"ripple_adder"}
    copy = instance_of(design, traced=False)
    for a, b in ((0xFFFF_FFFF, 1), (0x1234_5678, 0x9ABC_DEF9)):
        copy.set("a", a)
        copy.set("b", b)
        copy.tick(copy.handle, 0)
        assert copy.get("o") == (a + b) % 2**32


def test_the_same_design_always_gives_the_same_program():
    """Otherwise every process would compile it again."""
    design = emit(Tangle(0, 1), "tangle")
    assert vars(streamline(design)) == vars(streamline(design))


def test_another_processor_gets_a_build_of_its_own(monkeypatch):
    program = streamline(emit(Ripple(), "ripple"))
    assert compiler.processor()
    here = compiler.compiled("ripple", program)
    monkeypatch.setattr(compiler, "processor", lambda: ["another"])
    assert compiler.compiled("ripple", program) != here


class Divides(wiring.Component):
    def __init__(self):
        super().__init__({"a": In(8), "b": In(8), "o": Out(8)})

    def elaborate(self, platform):
        m = Module()
        m.d.sync += self.o.eq(self.a // self.b)
        return m


def test_what_cannot_be_streamlined_runs_in_verilator(capsys):
    design = emit(Divides(), "divides")
    copy = instance_of(design, traced=False)
    assert "divides will run more slowly" in capsys.readouterr().err
    copy.set("a", 200)
    copy.set("b", 7)
    copy.tick(copy.handle, 0)
    assert copy.get("o") == 28
    copy.destroy()


@pytest.mark.soak
@pytest.mark.parametrize("block", BLOCKS)
def test_every_block_can_be_streamlined(block):
    design = BLOCKS[block].design(resolve(select([block]), "tiny")[block])
    assert set(streamline(design).ports) == {port.name for port in design.top.ports}
