"""The units of hw/riscv at both register widths, in Amaranth's simulator, against the model."""

from itertools import product
from random import Random

import pytest
from amaranth.sim import Simulator

from dojix.hw.riscv.alu import IntegerUnit
from dojix.hw.riscv.decoder import Decoder
from dojix.hw.riscv.divider import Divider
from dojix.hw.riscv.isa import Form, System, Unit, instructions
from dojix.hw.riscv.multiplier import Multiplier
from dojix.sim.golden.riscv.hart import Hart, decoder
from dojix.tb.d1.assembler import encode
from dojix.tb.d1.scalar.snippets import interesting

pytestmark = pytest.mark.parametrize("xlen", [32, 64])


def simulate(unit, testbench, *, clocked=False):
    simulator = Simulator(unit)
    if clocked:
        simulator.add_clock(1e-6)
    simulator.add_testbench(testbench)
    simulator.run()


def examples(xlen, unit, count):
    """(row, a, b, the model's result) for each of the unit's instructions on two registers."""
    random, hart = Random(xlen), Hart(instructions(xlen), xlen, bytearray(4))
    corners = list(product((0, 2 ** (xlen - 1), 2**31, 2**xlen - 1), repeat=2))
    for row in instructions(xlen):
        if (row.unit, row.form) == (unit, Form.REGISTERS):
            hart.memory[:] = encode(row, 3, 1, 2).to_bytes(4, "little")
            for a, b in corners + [
                (interesting(random, xlen), interesting(random, xlen)) for _ in range(count)
            ]:
                hart.pc, hart.registers[1:3] = 0, (a, b)
                hart.step()
                yield row, a, b, hart.registers[3]


def test_the_integer_unit(xlen):
    unit = IntegerUnit(xlen=xlen)

    async def testbench(ctx):
        for row, a, b, expected in examples(xlen, Unit.ALU, 100):
            for port, value in (
                (unit.operation, row.function),
                (unit.word, row.size == 4),
                (unit.a, a),
                (unit.b, b),
            ):
                ctx.set(port, value)
            assert ctx.get(unit.result) == expected, f"{row.name} {a:#x}, {b:#x}"

    simulate(unit, testbench)


@pytest.mark.parametrize(("build", "kind"), [(Multiplier, Unit.MULTIPLY), (Divider, Unit.DIVIDE)])
def test_the_multiplier_and_the_divider(xlen, build, kind):
    unit = build(xlen=xlen, tag=3)

    async def testbench(ctx):
        if kind == Unit.DIVIDE:
            ctx.set(unit.o.ready, 1)
        for number, (row, a, b, expected) in enumerate(examples(xlen, kind, 40)):
            ctx.set(
                unit.i.payload,
                {"function": row.function, "word": row.size == 4, "a": a, "b": b, "tag": number % 8},
            )
            ctx.set(unit.i.valid, 1)
            for _ in range(2 + xlen // 2):
                await ctx.tick()
                ctx.set(unit.i.valid, 0)
                if ctx.get(unit.o.valid):
                    break
            got = ctx.get(unit.o.payload)
            assert (ctx.get(unit.o.valid), got.value, got.tag) == (1, expected, number % 8), (
                f"{row.name} {a:#x}, {b:#x}"
            )
            await ctx.tick()

    simulate(unit, testbench, clocked=True)


@pytest.mark.parametrize("reservations", [False, True])
def test_the_decoder_on_every_instruction_and_each_word_one_bit_from_it(xlen, reservations):
    table, random = instructions(xlen, reservations=reservations), Random(xlen)
    unit, decode = Decoder(xlen=xlen, reservations=reservations), decoder(table, xlen)
    with_constant = {Form.IMMEDIATE, Form.SHIFT, Form.OFFSET, Form.STORE, Form.BRANCH, Form.UPPER, Form.JUMP}

    async def testbench(ctx):
        ctx.set(unit.custom, 1)
        for row, flip in product(table, (0, *(1 << bit for bit in range(32)))):
            word = (row.match | random.getrandbits(32) & ~row.mask) ^ flip
            ctx.set(unit.instruction.as_value(), word)
            control, expected = ctx.get(unit.control), decode(word)
            if expected is None:
                assert (control.unit, control.function) == (Unit.SYSTEM, System.ILLEGAL.value), hex(word)
                continue
            assert (control.unit, control.function) == (expected.row.unit, expected.row.function.value), hex(
                word
            )
            used = (control.writes_rd, control.reads_rs1, control.reads_rs2)
            assert used == (expected.rd > 0, expected.rs1 > 0, expected.rs2 > 0), hex(word)
            if expected.row.form in with_constant:
                assert ctx.get(unit.constant) == expected.immediate % 2**32, hex(word)

    simulate(unit, testbench)
