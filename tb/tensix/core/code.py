"""Assembly macros for a Tensix core's test programs, and the layout of a program for its five processors.

A "call" is a custom-3 instruction with which a processor commands another unit: the circular buffers, a NoC
or the tile engine. Each macro returns assembly text, so tests join them with `+`. The `tensix_core` and
`tensix_grid` testbenches use them.
"""

from collections.abc import Mapping
from itertools import count
from typing import Any

from ....hw.config import LINE_BYTES
from ....hw.riscv.isa import FIELDS, Opcode
from ....hw.tensix import noc_ports
from ....hw.tensix.circular_buffer import ports as circular_buffer_ports
from ....hw.tensix.isa import BUFFER_SHAPE, NOC_FUNCTION, PACK_WRITE, Control, Group, Processor
from ....hw.tensix.math.ports import MATRIX_INSTRUCTION, DrainOp, MathOp, MatrixOp
from ....hw.tensix.riscv.isa import in_program
from ....hw.tensix.tiles import PACK_OPTIONS, UNPACK_OPTIONS, DataFormat
from ...riscv.assembler import Assembler, Program

Operand = int | str
"""A number, or the name of a register."""
RESULT = "x12"
"""Where a call leaves its result. Its operands pass through x10 and x11."""

SCRATCH, BUFFERS, DATA, SMALLEST_L1 = 0x2C00, 0x3000, 0x8000, 0x1_0000
"""How the programs divide L1, after their code."""

_labels = count()


def bits(layout: Any, **fields: Any) -> int:
    """Packs `fields` into an integer, by an Amaranth layout."""
    return layout.const(fields).as_bits()


def call(group: Group | int, function: Any, a: Operand = 0, b: Operand = 0) -> str:
    """The text of one call, after instructions that load any constant operands."""
    text, registers = "", []
    for scratch, operand in ((10, a), (11, b)):
        if isinstance(operand, str):
            registers.append(int(operand[1:]))
        else:
            registers.append(scratch if operand else 0)
            text += f"li x{scratch}, {operand};" * bool(operand)
    codes = {"funct3": getattr(group, "value", group), "funct7": getattr(function, "value", function)}
    word = bits(
        FIELDS, opcode=Opcode.CUSTOM_3, rd=int(RESULT[1:]), rs1=registers[0], rs2=registers[1], **codes
    )
    return f"{text} .word {word};"


def control(function: Control, a: Operand = 0, b: Operand = 0) -> str:
    return call(Group.CONTROL, function, a, b)


def note(value: Operand) -> str:
    """A call that reports `value` in an event, where the scoreboard checks it."""
    return control(Control.NOTE, value)


def set_up(number: int, base: int, page_size: int, pages: int, **flags: bool) -> str:
    """The calls that configure circular buffer `number`."""
    shape = bits(BUFFER_SHAPE, pages=pages, **flags)
    return control(Control.HOLD, base, page_size) + control(Control.SETUP, number, shape)


def buffer(op: circular_buffer_ports.Op, number: int, pages: int = 1) -> str:
    return call(Group.BUFFER, op, number, pages)


def aim(remote: int) -> str:
    """A call that sets the remote address for the NoC call that follows."""
    return control(Control.HOLD, remote % 2**32, remote >> 32)


def noc(op: noc_ports.Op, a: Operand = 0, b: Operand = 0, *, on: int = 0, **flags: bool) -> str:
    """A call to the NoC numbered `on`."""
    return call((Group.NOC_0, Group.NOC_1)[on], bits(NOC_FUNCTION, op=op, **flags), a, b)


def unpack(src: int, address: Operand, format: DataFormat, **options: Any) -> str:
    return call(Group.UNPACK, src, address, bits(UNPACK_OPTIONS, format=format, **options))


def math(op: MathOp, a: Operand = 0, b: Operand = 0) -> str:
    return call(Group.MATH, op, a, b)


def matrix(op: MatrixOp, tile: int = 0, **fields: Any) -> str:
    return math(MathOp.MATRIX, tile, bits(MATRIX_INSTRUCTION, op=op, **fields))


def vector(layout: Any, *, inline: bool = True, **fields: Any) -> str:
    """An instruction for the vector unit: in the program itself, or as a call."""
    instruction = bits(layout, **fields)
    return f".word {in_program(instruction)};" if inline else call(Group.VECTOR, 0, instruction)


def drain(op: DrainOp, tile: int = 0, other: int = 0) -> str:
    return call(Group.PACK, op, tile, other)


def pack(address: Operand, format: DataFormat, **options: Any) -> str:
    return call(Group.PACK, PACK_WRITE, address, bits(PACK_OPTIONS, format=format, **options))


def repeat(times: int, body: str, counter: str = "x20") -> str:
    """A loop that runs `body` this many `times`."""
    label = f"again_{next(_labels)}"
    return (
        f"li {counter}, {times}; {label}: {body}; addi {counter}, {counter}, -1; bne {counter}, x0, {label};"
    )


def assemble(sources: Mapping[Processor, str]) -> Program:
    """Assembles a source for each processor, labelled with the processor's name and followed by `wfi`."""
    code = Assembler(32)
    for processor in Processor:
        code.text(f"j {processor.name}" if processor in sources else "wfi")
    for processor, source in sources.items():
        code.here += -code.here % LINE_BYTES
        code.text(f"{processor.name}: {source}; wfi")
    assert code.here <= SCRATCH, "the program has grown into its data"
    return code.program()
