"""Decodes an instruction by the table."""

from itertools import groupby

from amaranth import Cat, Const, Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from .isa import FIELDS, READS_RS1, READS_RS2, WRITES_RD, Form, Instruction, Unit, instructions

CONTROL = data.StructLayout(
    {"unit": Unit, "function": 4, "word": 1, "writes_rd": 1, "reads_rs1": 1, "reads_rs2": 1, "immediate": 1}
)
"""x0 counts as neither read nor written. `word`: 32-bit arithmetic in RV64. `immediate` stands in for rs2."""


class Decoder(wiring.Component):
    """Gives an `instruction`'s `control` and sign-extended `constant`. Combinational.

    What is not in the table decodes to zeros, which is `System.ILLEGAL`. So does a custom opcode unless
    `custom` is high.
    """

    instruction: data.View
    custom: Signal
    control: data.View
    constant: Signal

    def __init__(self, *, xlen: int, atomics: bool = True) -> None:
        self._xlen, self._atomics = xlen, atomics
        super().__init__(
            {"instruction": In(FIELDS), "custom": In(1), "control": Out(CONTROL), "constant": Out(32)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        fields = self.instruction
        bits = self.instruction.as_value()
        listed = Signal(CONTROL)
        constants = {
            Form.STORE: Cat(fields.rd, fields.funct7).as_signed(),
            Form.BRANCH: Cat(Const(0, 1), bits[8:12], bits[25:31], bits[7], bits[31]).as_signed(),
            Form.UPPER: Cat(Const(0, 12), bits[12:]),
            Form.JUMP: Cat(Const(0, 1), bits[21:31], bits[20], bits[12:20], bits[31]).as_signed(),
            Form.ATOMIC: 0,
            Form.RESERVE: 0,
        }

        def opcode(row: Instruction) -> int:
            return row.match % (1 << len(fields.opcode))

        # By opcode first, which a simulator gets through much sooner than one long list.
        with m.Switch(fields.opcode):
            for value, group in groupby(
                sorted(instructions(self._xlen, atomics=self._atomics), key=opcode), opcode
            ):
                rows = list(group)
                with m.Case(value):
                    m.d.comb += self.constant.eq(constants.get(rows[0].form, bits[20:].as_signed()))
                    with m.Switch(bits):
                        for row in rows:
                            with m.Case(_pattern(row)):
                                m.d.comb += listed.eq(_control(row))
        with m.If((listed.unit != Unit.CUSTOM) | self.custom):
            m.d.comb += [
                self.control.eq(listed),
                self.control.writes_rd.eq(listed.writes_rd & fields.rd.any()),
                self.control.reads_rs1.eq(listed.reads_rs1 & fields.rs1.any()),
                self.control.reads_rs2.eq(listed.reads_rs2 & fields.rs2.any()),
            ]
        return m


def _pattern(row: Instruction) -> str:
    return "".join(
        str(row.match >> bit & 1) if row.mask >> bit & 1 else "-" for bit in reversed(range(FIELDS.size))
    )


def _control(row: Instruction) -> data.Const:
    return CONTROL.const(
        {
            "unit": row.unit,
            "function": row.function.value,
            "word": row.size == 4,
            "writes_rd": row.form in WRITES_RD,
            "reads_rs1": row.form in READS_RS1,
            "reads_rs2": row.form in READS_RS2,
            "immediate": row.form in (Form.IMMEDIATE, Form.SHIFT, Form.UPPER, Form.CSR_IMMEDIATE),
        }
    )
