"""What passes between the scalar core's stages."""

from collections.abc import Mapping

from amaranth import Cat, Module, Value
from amaranth.lib import data, enum

from ...riscv.decoder import CONTROL
from ...riscv.isa import FIELDS, Opcode
from .ports import PC_BITS, SLOT_BITS, THREAD_BITS, XLEN, Cause

FETCH_BYTES = 32
FETCH_WORDS = 8

BLOCK = data.StructLayout(
    {
        "words": data.ArrayLayout(FIELDS.size, FETCH_WORDS),
        "pc": PC_BITS,
        "last": range(FETCH_WORDS),
        "taken": 1,
        "target": PC_BITS,
    }
)
"""An aligned fetch, of which the words from `pc` to `last` count. If `taken`, the last goes to `target`."""

ENTRY = data.StructLayout(
    {"instruction": FIELDS, "constant": 32, "pc": PC_BITS, "control": CONTROL, "taken": 1, "target": PC_BITS}
)
"""A decoded instruction, with the prediction that fetch followed after it."""

ISSUED = data.StructLayout({"valid": 1, "thread": THREAD_BITS, "slot": SLOT_BITS, "entry": ENTRY})
OPERANDS = data.StructLayout({"a": XLEN, "b": XLEN})

WRITE = data.StructLayout({"valid": 1, "commit": 1, "thread": THREAD_BITS, "rd": 5})
"""A register that is written, or claimed for a later result. `valid` is known early, and serves for bypassing
and interlocks. `commit` follows, once it is known that no earlier instruction has squashed this one."""

FAULT = data.StructLayout({"valid": 1, "cause": Cause, "value": XLEN})
"""`valid` decides what commits, so it is a plain OR of the conditions, which needs no priority."""

RESOLUTION = data.StructLayout(
    {"valid": 1, "thread": THREAD_BITS, "pc": PC_BITS, "instruction": FIELDS, "taken": 1, "target": PC_BITS}
)
"""What a branch or jump really did."""


def raise_first(m: Module, fault: data.View, conditions: Mapping[Cause, Value]) -> None:
    """Gives a `FAULT` the first cause whose condition holds, if any does."""
    m.d.comb += fault.valid.eq(Cat(conditions.values()).any())
    for cause, holds in reversed(list(conditions.items())):
        with m.If(holds):
            m.d.comb += fault.cause.eq(cause)


class Transfer(enum.Enum, shape=3):
    NONE, CONDITIONAL, JUMP, CALL, RETURN = range(5)


def transfer_kind(fields: data.View) -> Value:
    """A `Transfer`. A jump that links x1 or x5 is a call, and any other through them is a return."""
    conditional, register = fields.opcode == Opcode.BRANCH, fields.opcode == Opcode.JALR
    jump = register | (fields.opcode == Opcode.JAL)
    call = jump & fields.rd.matches(1, 5)
    back = register & ~call & fields.rs1.matches(1, 5)
    return Cat(conditional | call, jump & ~back, back)
