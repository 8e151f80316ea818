"""What passes between the scalar core's stages."""

from collections.abc import Mapping

from amaranth import Cat, Module, Value
from amaranth.lib import data
from amaranth.utils import exact_log2

from ...riscv.decoder import CONTROL
from ...riscv.isa import FIELDS, INSTRUCTION_BYTES
from .ports import PC_BITS, SLOT_BITS, THREAD_BITS, XLEN, Cause

FETCH_BYTES = 32
FETCH_WORDS = FETCH_BYTES // INSTRUCTION_BYTES
WORD_SHIFT = exact_log2(INSTRUCTION_BYTES)
"""The low bits of a PC, which are 0 for an aligned instruction."""

REGISTERS = 32
REGISTER_BITS = exact_log2(REGISTERS)

PC_FIELDS = data.StructLayout(
    {"byte": WORD_SHIFT, "word": exact_log2(FETCH_WORDS), "block": PC_BITS - exact_log2(FETCH_BYTES)}
)
"""A PC, as a fetch block's number and a word within that block."""

FETCH_BLOCK = data.StructLayout(
    {
        "words": data.ArrayLayout(FIELDS.size, FETCH_WORDS),
        "pc": PC_BITS,  # Of the first word on the predicted path.
        "last": range(FETCH_WORDS),  # The index of the last word on it.
        "taken": 1,  # That last word is predicted to jump.
        "target": PC_BITS,  # The PC that is predicted to follow it, whether or not it jumps.
    }
)
"""The aligned words of one fetch, with their branch prediction."""

NEEDS = data.StructLayout(
    {
        # Its kind of lane, one-hot.
        "integer": 1,
        "control": 1,
        "memory": 1,
        "multiply": 1,
        "divide": 1,
        "dispatch": 1,
        # What it waits for.
        "oldest": 1,  # To be its thread's oldest instruction.
        "accesses_done": 1,  # Its thread's earlier accesses.
        "customs_done": 1,  # Its thread's earlier custom instructions.
        "counted": 1,  # Its thread's earlier instructions to show in `instret`.
        "last": 1,  # Nothing younger issues with it.
    }
)
"""What issue must know of an instruction. Decode works it out, as issue has no time to."""

QUEUED = data.StructLayout(
    {
        "instruction": FIELDS,
        "control": CONTROL,
        "needs": NEEDS,
        "taken": 1,  # Fetch predicted that this instruction jumps.
        "target": PC_BITS,  # The PC that it predicted to follow, whether or not this jumps.
    }
)
"""A decoded instruction, as the issue queue keeps it."""

DECODED = data.StructLayout({**QUEUED.members, "pc": PC_BITS, "constant": 32})
"""A decoded instruction, with its PC and its sign-extended immediate."""

ISSUED = data.StructLayout({"valid": 1, "thread": THREAD_BITS, "slot": SLOT_BITS, "entry": DECODED})
"""The instruction in an execution lane. Among one thread's, the lower `slot` is the older."""

OPERANDS = data.StructLayout({"a": XLEN, "b": XLEN})
"""The values of rs1 and rs2, or 0 for a register that the instruction does not read.

The integer lanes get an immediate in `b`, and the PC of `auipc` in `a`.
"""

DESTINATION = data.StructLayout({"valid": 1, "thread": THREAD_BITS, "rd": REGISTER_BITS})
"""The register that a result is for."""

CLAIM = data.StructLayout({**DESTINATION.members, "commit": 1})
"""The destination of an instruction in execute whose result comes later.

`valid` is known early in the cycle, and serves for interlocks. `commit` follows, once it is known that no
older instruction has squashed this one.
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
