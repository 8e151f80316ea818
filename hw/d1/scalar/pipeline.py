"""What passes between the scalar core's stages."""

from collections.abc import Mapping

from amaranth import Cat, Module, Value
from amaranth.lib import data, enum
from amaranth.utils import exact_log2

from ...riscv.decoder import CONTROL
from ...riscv.isa import FIELDS, INSTRUCTION_BYTES, Opcode
from .ports import PC_BITS, SLOT_BITS, THREAD_BITS, XLEN, Cause

FETCH_BYTES = 32
FETCH_WORDS = FETCH_BYTES // INSTRUCTION_BYTES
WORD_SHIFT = exact_log2(INSTRUCTION_BYTES)
"""The low bits of a PC, which are 0 for an aligned instruction."""

REGISTERS = 32
REGISTER_BITS = exact_log2(REGISTERS)
LINK_REGISTERS = (1, 5)
"""ra and t0, which the RISC-V specification makes the hints for a return address stack."""

PC_FIELDS = data.StructLayout(
    {"byte": WORD_SHIFT, "word": exact_log2(FETCH_WORDS), "block": PC_BITS - exact_log2(FETCH_BYTES)}
)
"""A PC, as a fetch block's number and a word within that block."""

FETCH_BLOCK = data.StructLayout(
    {
        "words": data.ArrayLayout(FIELDS.size, FETCH_WORDS),
        "pc": PC_BITS,  # Of the first word on the predicted path.
        "last": range(FETCH_WORDS),  # The index of the last word on it.
        "taken": 1,  # That last word is predicted to jump,
        "target": PC_BITS,  # to here.
    }
)
"""The aligned words of one fetch, with their branch prediction."""

DECODED = data.StructLayout(
    {
        "instruction": FIELDS,
        "constant": 32,  # The sign-extended immediate.
        "pc": PC_BITS,
        "control": CONTROL,
        "taken": 1,  # Fetch predicted that this instruction jumps,
        "target": PC_BITS,  # to here.
    }
)
"""A decoded instruction."""

ISSUED = data.StructLayout({"valid": 1, "thread": THREAD_BITS, "slot": SLOT_BITS, "entry": DECODED})
"""The instruction in an execution lane. Among one thread's, the lower `slot` is the older."""

OPERANDS = data.StructLayout({"a": XLEN, "b": XLEN})
"""The values of rs1 and rs2, or 0 for a register that the instruction does not read."""

WRITEBACK = data.StructLayout({"valid": 1, "commit": 1, "thread": THREAD_BITS, "rd": REGISTER_BITS})
"""A register that is written, or claimed for a later result.

`valid` is known early in the cycle, and serves for bypassing and interlocks. `commit` follows, once it is
known that no older instruction has squashed this one.
"""

FAULT = data.StructLayout({"valid": 1, "cause": Cause, "value": XLEN})
"""A lane's fault. `valid` decides what commits, so it is a plain OR that skips the priority encoder."""

RESOLUTION = data.StructLayout(
    {"valid": 1, "thread": THREAD_BITS, "pc": PC_BITS, "instruction": FIELDS, "taken": 1, "target": PC_BITS}
)
"""What a branch or jump really did, which trains the predictor."""


def raise_first(m: Module, fault: data.View, conditions: Mapping[Cause, Value]) -> None:
    """Gives a `FAULT` the first cause whose condition holds, if any does."""
    m.d.comb += fault.valid.eq(Cat(conditions.values()).any())
    # The last assignment wins, so the first cause is assigned last.
    for cause, holds in reversed(list(conditions.items())):
        with m.If(holds):
            m.d.comb += fault.cause.eq(cause)


class Transfer(enum.Enum, shape=3):
    """The kinds of control transfer that the predictor tells apart."""

    NONE = 0
    CONDITIONAL = 1
    JUMP = 2
    CALL = 3
    RETURN = 4


def transfer_kind(fields: data.View) -> Value:
    """Predecodes an instruction into a `Transfer`.

    A jump that writes a link register is a call. Every other jump through a link register is a return.
    """
    is_branch = fields.opcode == Opcode.BRANCH
    is_indirect = fields.opcode == Opcode.JALR
    is_jump = is_indirect | (fields.opcode == Opcode.JAL)
    is_call = is_jump & fields.rd.matches(*LINK_REGISTERS)
    is_return = is_indirect & ~is_call & fields.rs1.matches(*LINK_REGISTERS)
    # The three bits of `Transfer`'s encoding, from the lowest.
    return Cat(is_branch | is_call, is_jump & ~is_return, is_return)
