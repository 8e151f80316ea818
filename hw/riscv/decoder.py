"""The instruction decoder, which is generated from the table in `isa.py`."""

from itertools import groupby

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from .isa import FIELDS, READS_RS1, READS_RS2, WRITES_RD, Form, Instruction, Opcode, Unit, instructions

CONTROL = data.StructLayout(
    {
        "unit": Unit,
        "function": 4,  # A member of that unit's enum, such as `Alu`.
        "word": 1,  # 32-bit arithmetic in RV64, or a 32-bit memory access.
        "writes_rd": 1,  # In these three, x0 counts as neither written nor read.
        "reads_rs1": 1,
        "reads_rs2": 1,
        "immediate": 1,  # An immediate stands in for a source register.
    }
)
"""A decoded instruction's control word."""

_IMMEDIATE_OPERAND_FORMS = (Form.IMMEDIATE, Form.SHIFT, Form.UPPER, Form.CSR_IMMEDIATE)
_CSR_IMMEDIATE_BIT = 2
"""The bit of `funct3` that makes a CSR instruction's rs1 field an immediate."""
_OPCODES_BY_IMMEDIATE = {
    Form.STORE: (Opcode.STORE,),
    Form.BRANCH: (Opcode.BRANCH,),
    Form.UPPER: (Opcode.LUI, Opcode.AUIPC),
    Form.JUMP: (Opcode.JAL,),
    Form.ATOMIC: (Opcode.AMO,),
}
"""The opcodes that are not of the I-type format."""

# The instruction formats that have an immediate, as the RISC-V specification draws them.
# `imm_4_1` is bits 4 to 1 of the immediate.
_I_TYPE = data.StructLayout({"opcode": 7, "rd": 5, "funct3": 3, "rs1": 5, "imm_11_0": 12})
_S_TYPE = data.StructLayout({"opcode": 7, "imm_4_0": 5, "funct3": 3, "rs1": 5, "rs2": 5, "imm_11_5": 7})
_B_TYPE = data.StructLayout(
    {"opcode": 7, "imm_11": 1, "imm_4_1": 4, "funct3": 3, "rs1": 5, "rs2": 5, "imm_10_5": 6, "imm_12": 1}
)
_U_TYPE = data.StructLayout({"opcode": 7, "rd": 5, "imm_31_12": 20})
_J_TYPE = data.StructLayout({"opcode": 7, "rd": 5, "imm_19_12": 8, "imm_11": 1, "imm_10_1": 10, "imm_20": 1})


class Decoder(wiring.Component):
    """Decodes one instruction. Combinational."""

    instruction: data.View
    """Of `FIELDS`."""
    custom: Signal
    """The four custom opcodes are legal."""
    control: data.View
    """Of `CONTROL`. Whatever is not in the table is `System.ILLEGAL`. The registers that are read and written
    follow from the opcode, so that interlocks have them early, and an illegal word may name some too."""
    constant: Signal
    """The immediate, sign-extended to 32 bits. For an atomic it is zero, the offset from rs1."""

    def __init__(self, *, xlen: int, reservations: bool = True) -> None:
        self._xlen = xlen
        self._reservations = reservations
        super().__init__(
            {"instruction": In(FIELDS), "custom": In(1), "control": Out(CONTROL), "constant": Out(32)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        fields = self.instruction
        bits = self.instruction.as_value()
        table = sorted(instructions(self._xlen, reservations=self._reservations), key=_opcode)
        decoded = Signal(CONTROL)

        # Switching on the opcode first lets a simulator test a few patterns, and not the whole table.
        with m.Switch(fields.opcode):
            for opcode, rows in groupby(table, _opcode):
                with m.Case(opcode), m.Switch(bits):
                    for row in rows:
                        with m.Case(_pattern(row)):
                            m.d.comb += decoded.eq(_control(row))
        with m.If((decoded.unit != Unit.CUSTOM) | self.custom):
            m.d.comb += self.control.eq(decoded)

        def has_form(forms: frozenset[Form]) -> Value:
            return fields.opcode.matches(*sorted({_opcode(row) for row in table if row.form in forms}))

        is_csr_immediate = (fields.opcode == Opcode.SYSTEM) & fields.funct3[_CSR_IMMEDIATE_BIT]
        m.d.comb += [
            self.control.writes_rd.eq(has_form(WRITES_RD) & fields.rd.any()),
            self.control.reads_rs1.eq(has_form(READS_RS1) & ~is_csr_immediate & fields.rs1.any()),
            self.control.reads_rs2.eq(has_form(READS_RS2) & fields.rs2.any()),
        ]
        decode_immediate(m, fields, constant=self.constant)
        return m


def decode_immediate(m: Module, instruction: data.View, *, constant: Value) -> None:
    """Drives `constant` with an instruction's immediate, whose place follows from the opcode."""
    bits = instruction.as_value()
    with m.Switch(instruction.opcode):
        for form, opcodes in _OPCODES_BY_IMMEDIATE.items():
            with m.Case(*opcodes):
                m.d.comb += constant.eq(immediate(form, bits))
        with m.Default():
            m.d.comb += constant.eq(immediate(Form.IMMEDIATE, bits))


def _opcode(row: Instruction) -> int:
    return row.match % (1 << FIELDS["opcode"].width)


def immediate(form: Form, bits: Value) -> Value:
    """Gathers the immediate of an instruction of that form."""
    match form:
        case Form.STORE:
            s = _S_TYPE(bits)
            return Cat(s.imm_4_0, s.imm_11_5).as_signed()
        case Form.BRANCH:
            b = _B_TYPE(bits)
            return Cat(Const(0, 1), b.imm_4_1, b.imm_10_5, b.imm_11, b.imm_12).as_signed()
        case Form.UPPER:
            return Cat(Const(0, 12), _U_TYPE(bits).imm_31_12)
        case Form.JUMP:
            j = _J_TYPE(bits)
            return Cat(Const(0, 1), j.imm_10_1, j.imm_11, j.imm_19_12, j.imm_20).as_signed()
        case Form.ATOMIC:
            return Const(0)
        case _:
            return _I_TYPE(bits).imm_11_0.as_signed()


def _pattern(row: Instruction) -> str:
    """The row's `Case` pattern, from the top bit down, with `-` for a bit that it does not fix."""
    return "".join(
        str(row.match >> bit & 1) if row.mask >> bit & 1 else "-" for bit in reversed(range(FIELDS.size))
    )


def _control(row: Instruction) -> data.Const:
    """The row's control word, apart from the registers that it uses."""
    return CONTROL.const(
        {
            "unit": row.unit,
            "function": row.function.value,
            "word": row.size == 4,
            "immediate": row.form in _IMMEDIATE_OPERAND_FORMS,
        }
    )
